package broker_test

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// leaveSubscribed makes an offline session that queues a topic's messages.
func (s scene) leaveSubscribed(topic string) {
	c := s.Dial(s.persistent(topic))
	c.Subscribe(topic, 1)
	c.Disconnect()
}

func TestMaxQueuedBytesPerClient(t *testing.T) {
	t.Parallel()
	withLimit(t, "max_queued_bytes_per_client", "100KiB", func(t *testing.T, s scene) {
		s.leaveSubscribed("a")
		lagging, prompt := s.Dial(s.persistent("lagging")), s.dial()
		lagging.Subscribe("a", 1)
		prompt.Subscribe("a", 1)
		for range 20 {
			prompt.Publish("a", strings.Repeat("x", 10<<10))
			prompt.Next()
		}
		expectEqual(t, "DISCONNECT", lagging.ExpectClosed(), s.code(0, codeOverQuota))
		expectEqual(t, "the loss is hidden", s.Dial(s.persistent("lagging")).SessionPresent, false)
		expectEqual(t, "sessions ended", s.Waiter().Stats().Drops[stats.QueueFull].Load(), 1)

		back := s.Dial(s.persistent("a")) // an offline session keeps what fitted
		expectEqual(t, "session present", back.SessionPresent, true)
		for range 9 {
			back.Next()
		}
		back.ExpectNothing()
		expectEqual(t, "messages dropped", s.Waiter().Stats().Drops[stats.OfflineFull].Load(), 11)
	})
}

func TestMaxQueuedBytes(t *testing.T) {
	withLimit(t, "max_queued_bytes", "100KiB", func(t *testing.T, s scene) {
		c := s.dial()
		for i, topic := range []string{"a", "b", "c"} {
			s.leaveSubscribed(topic)
			c.Publish(topic, strings.Repeat("x", (25-5*i)<<10))
		}
		c.Subscribe("healthy", 1) // the offline queues take none of its room
		c.Publish("healthy", strings.Repeat("x", 90<<10))
		c.Next()
		for topic, messages := range map[string]int{"a": 1, "b": 1, "c": 0} {
			back := s.Dial(s.persistent(topic))
			expectEqual(t, "session "+topic, fmt.Sprint(back.SessionPresent, back.Sync()), fmt.Sprint(true, messages))
		}
	})
}

// beginLargePacket returns once it has sent most of a packet that never ends.
func (s scene) beginLargePacket(size int) *mqtt.Client {
	c := s.dial()
	_, _ = c.Write(c.Packet(mqtt.Message{Topic: "z", Payload: strings.Repeat("x", size)}).Bytes()[:size])
	return c
}

func TestLargePacketsThatAreArrivingShareMaxQueuedBytes(t *testing.T) {
	withLimit(t, "max_queued_bytes", "1MiB", func(t *testing.T, s scene) {
		first, second := s.beginLargePacket(600<<10), s.beginLargePacket(600<<10)
		s.awaitConnections(2) // the bystander, and either of these
		first.Close()
		second.Close()
		testbed.Eventually(t, "both are gone", func() bool { return s.Waiter().Stats().Connections.Load() == 1 })
		for range 2 {
			s.dial().Publish("a", strings.Repeat("x", 600<<10))
		}
	})
}

func TestAPauseInsideALargePacketIsAStall(t *testing.T) {
	t.Parallel()
	s := startScene(t, "limits: {stall_timeout: 1s}")
	idle := s.inbox("idle")
	idle.Publish("a", strings.Repeat("x", 100<<10))
	s.beginLargePacket(100 << 10).ExpectClosed()
	s.Log.Await(t, "inside a large packet")
	idle.roundTrip() // its large packet was whole
}

func TestPastMaxQueuedBytesOnlyThoseFurthestBehindAreEnded(t *testing.T) {
	s := startScene(t, "limits: {max_queued_bytes: 20MiB, stall_timeout: 1h}")
	c := s.dial()
	s.leaveSubscribed("small")
	c.Publish("small", "kept")
	for _, topic := range []string{"a", "b", "c"} {
		stalled := s.dial()
		_ = stalled.Conn.(*net.TCPConn).SetReadBuffer(64 << 10)
		stalled.Subscribe(topic, 0)
		c.Publish(topic, strings.Repeat("x", 8<<20-100)) // too large for the sockets, so it stays half sent
	}
	expectEqual(t, "sessions ended", s.Waiter().Stats().Drops[stats.QueueFull].Load(), 1)
	expectEqual(t, "the small queue", s.Dial(s.persistent("small")).Next().Payload, "kept")
}

func TestOneMessageToThousandsOfWaitsIsHeldOnce(t *testing.T) {
	const waits = 3000
	for _, size := range []int{1000, 5000} {
		t.Run(fmt.Sprint(size), func(t *testing.T) {
			s := startScene(t, "limits: {max_queued_bytes_per_client: 3MiB, max_queued_bytes: 3MiB}")
			in, value := s.inbox("a"), strings.Repeat("x", size)
			in.waitMany(waits, "a")
			s.dial().Publish("a", value)
			for range waits {
				expectEqual(t, "the reply has the value", strings.Contains(in.Next().Payload, value), true)
			}
			testbed.Eventually(t, "nothing is queued", func() bool {
				return s.Waiter().Stats().QueuedBytes.Load() == 0
			})
		})
	}
}

func TestTheLargestValueOfAnAllOfIsHeldOnce(t *testing.T) {
	const waits = 100
	s := startScene(t, "limits: {max_queued_bytes_per_client: 4MiB}")
	in := s.inbox("a")
	pub := s.dial()
	value := strings.Repeat("x", 100<<10)
	for range waits {
		in.wait(`"all_of":[{"message_class":"a"},{"message_class":"b"},{"message_class":"c"}]`)
	}
	pub.Publish("c", "3")
	pub.Publish("b", value)
	pub.Publish("a", "1")
	for range waits {
		m := in.Expect("matched").Matches
		expectEqual(t, "the values are whole", m[0].Value[0]+m[1].Value[0]+m[2].Value[0] == "1"+value+"3", true)
	}
}

func TestAHugeMessageToThousandsOfWaitsThatNobodyReadsStaysWithinTheLimits(t *testing.T) {
	for name, payload := range map[string]string{
		"text":   strings.Repeat("x", 1<<20),
		"binary": strings.Repeat("\xff", 1<<20),
		"array":  `["` + strings.Repeat("x", 1<<20) + `"]`,
	} {
		t.Run(name, func(t *testing.T) {
			s := startScene(t, "limits: {max_queued_bytes_per_client: 4MiB, max_queued_bytes: 4MiB}")
			var in inbox
			for i := range 5 {
				in = s.inbox(fmt.Sprint(i))
				in.waitMany(1000, "a")
			}
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			s.dial().Publish("a", payload)
			runtime.ReadMemStats(&after)
			if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 64 {
				t.Errorf("replies of 5 GB in all took %d MiB", allocated)
			}
			expectEqual(t, "sessions ended", s.Waiter().Stats().Drops[stats.QueueFull].Load(), 0)
			expectEqual(t, "the reply is whole", len(in.Next().Payload) > len(payload), true)
			s.inbox("bystander").roundTrip()
		})
	}
}

func TestEveryRetainedMessageFitsInOneSubscribersQueue(t *testing.T) {
	s := startScene(t, "")
	c, l := s.dial(), s.Config.Limits
	payload := strings.Repeat("x", int(l.MaxRetainedBytes)/l.MaxRetained-len("t/99999"))
	for i := range l.MaxRetained {
		c.Send(c.Packet(mqtt.Message{Topic: fmt.Sprintf("t/%05d", i), Payload: payload, Retain: true}))
	}
	c.Subscribe("#", 0)
	for i := range l.MaxRetained {
		expectEqual(t, "topic", c.Next().Topic, fmt.Sprintf("t/%05d", i))
	}
}
