package waiter_test

import (
	"fmt"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

const followBurst = 10_000

// publishBurst sends numbered messages without pause, and returns when the
// broker has handled them all.
func publishBurst(c *mqtt.Client, topic string, count, padding int) error {
	for n := 1; n <= count; n++ {
		m := mqtt.Message{Topic: topic, Payload: fmt.Sprintf(`[%d,%q]`, n, strings.Repeat("x", padding))}
		if n == count {
			m.QoS = 1
		}
		if _, err := c.TryPublish(m); err != nil {
			return err
		}
	}
	return nil
}

// readFollow requires matches in order, with none skipped, up to an outcome.
func readFollow(t *testing.T, s station) (matches int, outcome string) {
	t.Helper()
	next := map[string]int{}
	for {
		r := s.Reply()
		if r.Status != "matched" {
			s.ExpectNothing()
			return matches, r.Status
		}
		matches++
		next[r.Topic]++
		if r.Seq != matches || r.Value[0] != strconv.Itoa(next[r.Topic]) {
			t.Fatalf("reply %d has seq %d and message %s of %s, want message %d",
				matches, r.Seq, r.Value[0], r.Topic, next[r.Topic])
		}
	}
}

func TestAFollowKeepsABurstForAReaderThatIsSlow(t *testing.T) {
	t.Parallel()
	for name, o := range map[string]mqtt.Options{
		"MQTT 3.1.1":    {Version: 4, ClientID: "gw"},
		"one at a time": {Version: 5, ClientID: "gw", Properties: mqtt.Properties{mqtt.ReceiveMaximum: mqtt.Uint16(1)}},
	} {
		t.Run(name, func(t *testing.T) {
			b := testbed.Start(t, "")
			s := stationWith(t, b.Address, o)
			s.ask(`"id":"f","message_class":"scale","follow":true`)
			var publishers sync.WaitGroup
			for i := range 4 { // the reader takes nothing meanwhile
				c := b.Dial(mqtt.Options{})
				publishers.Go(func() {
					if err := publishBurst(c, fmt.Sprint("scale/", i), followBurst/4, 500); err != nil {
						t.Error(err)
					}
				})
			}
			publishers.Wait()
			b.Dial(mqtt.Options{}).Publish("attesa/cancel", s.request("cancel", `"id":"f"`).Payload)
			if matches, outcome := readFollow(t, s); matches != followBurst || outcome != "cancelled" {
				t.Errorf("%d matches, and then %s", matches, outcome)
			}
		})
	}
}

func TestAFollowIsInterruptedWhenItsReaderFallsTooFarBehind(t *testing.T) {
	b := testbed.Start(t, "limits: {max_queued_bytes_per_client: 1MiB, max_packet_size: 128KiB}")
	s := newStation(t, b.Address, "gw")
	s.ask(`"message_class":"scale","follow":true`)
	if err := publishBurst(b.Dial(mqtt.Options{}), "scale", followBurst, 500); err != nil {
		t.Fatal(err)
	}
	if matches, outcome := readFollow(t, s); matches == 0 || outcome != "interrupted" {
		t.Errorf("%d matches, and then %s", matches, outcome)
	}
}

func TestAMonitorDoesNotHideThatAFollowsReaderIsBehind(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, "limits: {max_queued_bytes_per_client: 1MiB, max_packet_size: 128KiB}")
	s, monitor := newStation(t, b.Address, "gw"), b.Dial(mqtt.Options{})
	monitor.Subscribe("attesa/#", 0)
	s.ask(`"message_class":"scale","follow":true`)
	for range followBurst / 100 {
		if err := publishBurst(monitor, "scale", 100, 500); err != nil {
			t.Fatal(err)
		}
	}
	reply := s.Next().Payload
	for strings.Contains(reply, `"status":"matched"`) {
		reply = s.Next().Payload
	}
	if !strings.Contains(reply, `"status":"interrupted","reason":"its reader was too slow`) {
		t.Errorf("the follow ended in %s", reply)
	}
	b.Log.Await(t, "interrupted a follow because its reader was too slow")
	recent, _ := b.Waiter().Inspect("").Recent()
	if len(recent) != 1 || !strings.HasPrefix(recent[0].Reason, "its reader was too slow") {
		t.Errorf("the recent outcomes are %+v", recent)
	}
}

func TestAFollowWaitsForAReaderThatIsOffline(t *testing.T) {
	b := testbed.Start(t, "")
	o := mqtt.Options{ClientID: "gw", Persistent: true}
	s := stationWith(t, b.Address, o)
	s.ask(`"id":"f","message_class":"scale","follow":true`)
	s.Disconnect()
	if err := publishBurst(b.Dial(mqtt.Options{}), "scale", 100, 0); err != nil {
		t.Fatal(err)
	}
	s = stationWith(t, b.Address, o)
	s.cancel("f")
	if matches, outcome := readFollow(t, s); matches != 100 || outcome != "cancelled" {
		t.Errorf("%d matches, and then %s", matches, outcome)
	}
}

func TestAFollowEndsRatherThanSkipAMatchThatNobodyHears(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	s.ask(`"message_class":"scale","follow":true`)
	s.Unsubscribe(s.replyTo)
	s.Publish("scale", "1")
	s.Subscribe(s.replyTo, 1)
	s.Publish("scale", "2")
	s.ExpectNothing()
}

func TestAFollowOfAnyOfNamesEachMatchUntilItsTimeout(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	s.retain("gate", "up")
	s.ask(`"any_of":[{"message_class":"lamp"},{"name":"gate",` +
		`"message_class":"gate","retained":true}],"follow":true,"timeout":"5ms"`)
	s.expectText(t, `{"status":"matched","seq":1,"condition":"gate",`+
		`"value":["up"],"message_class":["gate"],"topic":"gate","retained":true}`)
	s.expectText(t, `{"status":"timeout"}`)
}
