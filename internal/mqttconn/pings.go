package mqttconn

import (
	"sync"
	"time"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

const (
	// A packet over largePacket gets time to reach the broker at slowestLink
	// bytes a second, since nothing need come back meanwhile.
	largePacket = 16 << 10
	slowestLink = 8 << 10
)

var pingreq = []byte{packets.Pingreq << 4, 0}

// keepAlive pings whether or not earlier pings were answered, so that the broker
// hears from a client that is reading a long message. It counts ticks rather
// than read the clock, so that a pause of this process is not the link's silence.
func (s *socket) keepAlive() {
	const step = time.Second
	tick := time.NewTicker(step)
	defer tick.Stop()
	var (
		sincePing, silence time.Duration
		seen               int64
	)
	timing := s.owner.options.Timing
	for silence < timing.DeadAfter {
		select {
		case <-tick.C:
		case <-s.owner.ctx.Done():
			return
		}
		sincePing += step
		silence += step
		if demanded := time.Duration(s.demanded.Load()) * time.Second; demanded > 0 {
			timing.PingEvery = min(timing.PingEvery, demanded)
		}
		if timing.PingEvery > 0 && sincePing >= timing.PingEvery {
			sincePing = 0
			s.out.add(pingreq)
		}
		if reads := s.in.reads.Load(); reads != seen || !s.in.waiting.Load() || s.pings.excused() {
			seen, silence = reads, 0
		}
		s.silent.Store(silence > step)
	}
	s.owner.fail(ErrDead)
}

// pings are those that have not been answered, oldest first.
type pings struct {
	mu     sync.Mutex
	out    []ping
	oldest time.Time // when the first came to be so

	confirmed int64 // how many messages at QoS 0 came before something that was answered
}

type ping struct {
	sent   time.Time
	behind int   // bytes of the large packet before it
	atQoS0 int64 // messages before it
}

func (p *pings) sent(behind int, atQoS0 int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if len(p.out) == 0 {
		p.oldest = now
	}
	p.out = append(p.out, ping{now, behind, atQoS0})
}

func (p *pings) answered() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.out) > 0 {
		p.confirmed = max(p.confirmed, p.out[0].atQoS0)
		p.out, p.oldest = p.out[1:], time.Now()
	}
}

func (p *pings) confirm(atQoS0 int64) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.confirmed = max(p.confirmed, atQoS0)
}

// excused reports whether a large packet may still be on its way to the broker.
func (p *pings) excused() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.out) > 0 && time.Since(p.oldest) < time.Duration(p.out[0].behind)*time.Second/slowestLink
}

func (p *pings) lag() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.out) == 0 {
		return 0
	}
	return time.Since(p.out[0].sent)
}
