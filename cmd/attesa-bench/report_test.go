package main

import "testing"

func TestTheTableGivesMediansAndRatios(t *testing.T) {
	r := &report{servers: []*server{&servers[0], &servers[1], &servers[2]}}
	for _, rate := range []float64{190_000, 204_900, 231_000} {
		r.add(attesa, 0, []reading{{gatewayRate, rate}, {releaseTime, 0.066}, {idleMemory, 15.04e6}})
	}
	r.add(mosquitto, 0, []reading{{gatewayRate, 40_000}, {releaseTime, 0.138}, {idleMemory, 8e6}})
	r.add(nats, 0, []reading{{gatewayRate, 192_000}, {releaseTime, 0.075}, {idleMemory, 14e6}})
	r.add(attesa, 1, []reading{{pairMedian, 100e-6}})
	r.add(mosquitto, 1, []reading{{pairMedian, 160e-6}})
	r.add(mosquitto, 1, []reading{{pairMedian, 240e-6}})

	const want = `
| Values at QoS 0 | Unit | Attesa | Mosquitto | NATS | Attesa ÷ better peer |
|---|---|--:|--:|--:|--:|
| Gateway: 4 pairs, 256 waits in flight each | cycles/s | 205,000 ±10% | 40,000 | 192,000 | 1.07 |
| One message releases 5,000 connections | ms | 66 | 138 | 75 | 0.88 |
| Idle memory | MB | 15 | 8 | 14 | 1.88 |

| Values at QoS 1 | Unit | Attesa | Mosquitto | Attesa ÷ better peer |
|---|---|--:|--:|--:|
| One pair: median cycle | µs | 100 | 200 ±20% | 0.50 |
`
	if got := r.markdown(); got != want {
		t.Errorf("got:%s\nwant:%s", got, want)
	}
}
