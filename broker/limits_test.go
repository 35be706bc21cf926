package broker_test

import (
	"fmt"
	"net"
	"runtime"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/testbed"
	"github.com/attesa-mqtt/attesa/internal/testbed/mqtt"
)

// withLimit runs a test that meets one limit. The log must name the key, and
// another client's wait must outlast it all.
func withLimit(t *testing.T, key, value string, test func(*testing.T, scene)) {
	eachVersionWith(t, fmt.Sprintf("log: {level: debug}\nlimits: {%s: %s}", key, value), func(t *testing.T, s scene) {
		bystander := s.inbox("bystander")
		bystander.wait(`"message_class":"z"`)
		test(t, s)
		s.Log.Await(t, `limits\.`+key+`\b`)
		bystander.Publish("z", "unharmed")
		bystander.Expect("matched", "unharmed")
	})
}

// ofSize pads a payload until its packet has exactly size bytes.
func ofSize(size int, packet func(payload string) mqtt.Packet) string {
	payload := strings.Repeat("x", size)
	return payload[len(packet(payload).Bytes())-size:]
}

func (s scene) persistent(id string) mqtt.Options {
	return mqtt.Options{Version: s.version, ClientID: id, Persistent: true}
}

// leaveSubscribed makes an offline session that queues a topic's messages.
func (s scene) leaveSubscribed(topic string) {
	c := s.Dial(s.persistent(topic))
	c.Subscribe(topic, 1)
	c.Disconnect()
}

func TestMaxPacketSize(t *testing.T) {
	withLimit(t, "max_packet_size", "1000", func(t *testing.T, s scene) {
		c := s.dial()
		if s.version == 5 {
			expectEqual(t, "announced", string(c.Connack[mqtt.MaximumPacketSize]), string(mqtt.Uint32(1000)))
		}
		packet := func(payload string) mqtt.Packet { return c.Packet(mqtt.Message{Topic: "z", Payload: payload, QoS: 1}) }
		payload := ofSize(1000, packet)
		c.Publish("a", payload)
		_, _ = c.Write(packet(payload + "x").Bytes()[:3]) // its length is enough
		expectEqual(t, "DISCONNECT", c.ExpectClosed(), s.code(0, codeTooLarge))
	})
}

func TestMaxConnectSize(t *testing.T) {
	withLimit(t, "max_connect_size", "1000", func(t *testing.T, s scene) {
		options := func(password string) mqtt.Options {
			return mqtt.Options{Version: s.version, Username: "a", Password: password}
		}
		password := ofSize(1000, func(password string) mqtt.Packet { return options(password).Packet() })
		s.Dial(options(password)).Publish("a", password+password)
		expectHangUp(t, s.Address, options(password + "x").Packet().Bytes()[:3])
	})
}

func TestConnectTimeout(t *testing.T) {
	ca := testbed.Authority(t)
	for name, listener := range map[string]string{"tcp": "", "tls": tlsYAML(ca.Issue("server"), nil), "websocket": webSocketYAML} {
		t.Run(name, func(t *testing.T) {
			s := startScene(t, listener+"limits: {connect_timeout: 50ms}")
			expectHangUp(t, s.Address, nil)
			testbed.Eventually(t, "it is gone", func() bool { return s.Waiter().Stats().Connections.Load() == 0 })
			expectEqual(t, "the log names the limit", strings.Contains(s.Log.String(), "limits.connect_timeout"), true)
		})
	}
	s := startScene(t, "limits: {connect_timeout: 2s}")
	in := s.inbox("a")
	expectHangUp(t, s.Address, mqtt.Options{}.Packet().Bytes()[:5])
	in.roundTrip() // it is older, but had logged in
}

func TestMaxConnections(t *testing.T) {
	withLimit(t, "max_connections", "2", func(t *testing.T, s scene) {
		second := s.dial()
		s.expectLoginRefused(mqtt.Options{Version: s.version}, 3, codeBusy)
		second.Disconnect()
		testbed.Eventually(t, "there is room", func() bool { return s.Waiter().Stats().Connections.Load() == 1 })
		s.dial()
	})
}

func TestSocketsFarPastMaxConnectionsAreClosedAtOnce(t *testing.T) {
	s := startScene(t, "limits: {max_connections: 1, connect_timeout: 1h}")
	in := s.inbox("a")
	for range 100 {
		dialSocket(t, s.Address)
	}
	expectHangUp(t, s.Address, nil)
	s.Log.Await(t, "limits.max_connections")
	in.roundTrip()
}

func TestMaxSessions(t *testing.T) {
	withLimit(t, "max_sessions", "2", func(t *testing.T, s scene) {
		s.leaveSubscribed("a")
		s.expectLoginRefused(s.persistent("b"), 3, codeOverQuota)
		passing := s.inbox("passing") // its session ends with its connection
		passing.roundTrip()
		passing.Disconnect()
		expectEqual(t, "resumed at the limit", s.Dial(s.persistent("a")).SessionPresent, true)
		s.Dial(mqtt.Options{ClientID: "a"}).Disconnect()
		s.Dial(s.persistent("b"))
	})
}

func TestSessionExpiry(t *testing.T) {
	eachVersionWith(t, "limits: {session_expiry: 1s}", func(t *testing.T, s scene) {
		bystander, c := s.inbox("bystander"), listen(s.Dial(s.persistent("a")), "a")
		if s.version == 5 {
			expectEqual(t, "announced", string(c.Connack[mqtt.SessionExpiry]), string(mqtt.Uint32(1)))
		}
		c.wait(`"message_class":"a"`)
		c.Disconnect()
		s.expectNoWaits()
		expectEqual(t, "session present", s.Dial(s.persistent("a")).SessionPresent, false)
		bystander.roundTrip()
	})
}

func TestStallTimeout(t *testing.T) {
	withLimit(t, "stall_timeout", "1s", func(t *testing.T, s scene) {
		reader := s.dial()
		reader.Subscribe("a", 1)
		publisher := s.dial()
		for range 1100 {
			publisher.Publish("a", "")
		}
		expectEqual(t, "DISCONNECT of one who reads and never acknowledges", reader.ExpectClosed(), s.code(0, codeOverQuota))
		expectEqual(t, "counted", s.Waiter().Stats().Drops[stats.SlowReader].Load(), 1)
	})
}

func TestMaxTopicLengthAndDepth(t *testing.T) {
	for _, c := range []struct{ key, value, fits, more string }{
		{"max_topic_length", "30", strings.Repeat("a", 30), "a"},
		{"max_topic_depth", "4", "a/b/c/d", "/e"},
	} {
		withLimit(t, c.key, c.value, func(t *testing.T, s scene) {
			in, over := s.inbox("a"), c.fits+c.more
			in.wait(fmt.Sprintf(`"message_class":%q`, strings.ReplaceAll(c.fits, "/", ".")))
			in.Publish(c.fits, "fits")
			in.Expect("matched", "fits")
			in.Subscribe(c.fits+"/#", 1)

			for _, topic := range []string{"attesa/wait", "attesa/publish"} {
				in.Publish(topic, in.request(fmt.Sprintf(`"message_class":%q`, strings.ReplaceAll(over, "/", "."))))
				in.expectLimit(t, c.key)
			}
			s.expectSubscriptionRefused(in.Client, over, codeBadFilter)
			s.expectPublishRefused(s.dial(), mqtt.Message{Topic: over}, codeBadTopic)
			s.expectLoginRefused(mqtt.Options{Version: s.version, Will: &mqtt.Message{Topic: over}}, 5, codeBadTopic)
			in.ExpectNothing()
		})
	}
	withLimit(t, "max_topic_length", "30", func(_ *testing.T, s scene) {
		s.expectLoginRefused(s.persistent(strings.Repeat("a", 31)), 2, codeBadClientID)
	})
}

func TestMaxSubscriptions(t *testing.T) {
	withLimit(t, "max_subscriptions", "2", func(_ *testing.T, s scene) {
		first, second := s.dial(), s.dial()
		first.Subscribe("a", 0)
		first.Subscribe("a", 1)
		s.expectSubscriptionRefused(second, "a", codeOverQuota)
		first.Disconnect()
		second.Subscribe("a", 1)
	})
}

func TestMaxSubscriptionsPerClient(t *testing.T) {
	withLimit(t, "max_subscriptions_per_client", "2", func(_ *testing.T, s scene) {
		c := s.dial()
		for _, filter := range []string{"a", "b", "a"} {
			c.Subscribe(filter, 1)
		}
		s.expectSubscriptionRefused(c, "$share/group/c", codeOverQuota)
		s.dial().Subscribe("c", 1)
		c.Unsubscribe("b")
		c.Subscribe("c", 1)
	})
}

func TestMaxRetainedAndItsBytes(t *testing.T) {
	for key, value := range map[string]string{"max_retained": "2", "max_retained_bytes": "200"} {
		withLimit(t, key, value, func(t *testing.T, s scene) {
			c, payload := s.dial(), strings.Repeat("x", 99)
			retain := func(topic, payload string) {
				expectEqual(t, "PUBACK for "+topic, c.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true}).Code, 0)
			}
			retain("a", payload)
			retain("b", payload)
			s.expectPublishRefused(s.dial(), mqtt.Message{Topic: "z", Payload: "x", Retain: true}, codeOverQuota)
			retain("a", payload)
			retain("b", "")
			retain("c", payload)
			c.Subscribe("#", 1)
			expectEqual(t, "stored", c.Next().Topic+c.Next().Topic, "ac")
		})
	}
}

func TestMaxQueuedBytesPerClient(t *testing.T) {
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
		for _, id := range []string{"a", "lagging"} {
			expectEqual(t, "the loss is hidden from "+id, s.Dial(s.persistent(id)).SessionPresent, false)
		}
		expectEqual(t, "counted", s.Waiter().Stats().Drops[stats.QueueFull].Load(), 2)
	})
}

func TestMaxQueuedBytes(t *testing.T) {
	withLimit(t, "max_queued_bytes", "100KiB", func(t *testing.T, s scene) {
		c := s.dial()
		for i, topic := range []string{"a", "b", "c"} {
			s.leaveSubscribed(topic)
			c.Publish(topic, strings.Repeat("x", (50-10*i)<<10))
		}
		for topic, kept := range map[string]bool{"a": false, "b": true, "c": true} {
			expectEqual(t, "session "+topic, s.Dial(s.persistent(topic)).SessionPresent, kept)
		}
	})
}

// beginLargePacket returns once the broker has seen the length of a packet that never ends.
func (s scene) beginLargePacket(size int) *mqtt.Client {
	c := s.dial()
	start := c.Packet(mqtt.Message{Topic: "z", Payload: strings.Repeat("x", size)}).Bytes()[:10]
	_, _ = c.Write(append(mqtt.Packet{Type: mqtt.Pingreq}.Bytes(), start...))
	c.Await(mqtt.Pingresp)
	return c
}

func TestLargePacketsThatAreArrivingShareMaxQueuedBytes(t *testing.T) {
	withLimit(t, "max_queued_bytes", "1MiB", func(t *testing.T, s scene) {
		first := s.beginLargePacket(600 << 10)
		expectEqual(t, "DISCONNECT", s.beginLargePacket(600<<10).ExpectClosed(), s.code(0, codeBusy))
		first.Close()
		testbed.Eventually(t, "both are gone", func() bool { return s.Waiter().Stats().Connections.Load() == 1 })
		for range 2 {
			s.dial().Publish("a", strings.Repeat("x", 600<<10))
		}
	})
}

func TestAPauseInsideALargePacketIsAStall(t *testing.T) {
	s := startScene(t, "limits: {stall_timeout: 1s}")
	idle := s.inbox("idle")
	idle.Publish("a", strings.Repeat("x", 100<<10))
	s.beginLargePacket(100 << 10).ExpectClosed()
	s.Log.Await(t, "in the middle of a large packet")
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
			testbed.Eventually(t, "nothing is queued", func() bool { return s.Waiter().Stats().QueuedBytes.Load() == 0 })
		})
	}
}

func TestAHugeMessageToThousandsOfWaitsThatNobodyReadsStaysWithinTheLimits(t *testing.T) {
	for name, payload := range map[string]string{"text": strings.Repeat("x", 1<<20), "binary": strings.Repeat("\xff", 1<<20), "array": `["` + strings.Repeat("x", 1<<20) + `"]`} {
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

func (in inbox) expectLimit(t *testing.T, key string) {
	t.Helper()
	if text := in.ExpectRejected("limit").Error.Message; !strings.Contains(text, "limits."+key+" ") {
		t.Errorf("%q does not name limits.%s", text, key)
	}
}

func TestLimitsOfOneRequest(t *testing.T) {
	const a = `{"message_class":"a"}`
	for _, c := range []struct{ key, value, fits, over string }{
		{"max_request_size", "100", `"message_class":"a"`, `"message_class":"` + strings.Repeat("a", 100) + `"`},
		{"max_filters", "2", `"message_class":["a","b"]`, `"message_class":["a","b","c"]`},
		{"max_conditions", "2", `"any_of":[` + a + "," + a + "]", `"all_of":[` + a + "," + a + "," + a + "]"},
		{"max_tests", "2", `"message_class":"a","where":{"a":1,"b":2}`, `"message_class":"a","where":{"a":1,"b":2,"c":3}`},
		{"max_waits", "2", `"message_class":"a"`, `"message_class":"a"`},
		{"max_waits_per_client", "1", `"message_class":"a"`, `"message_class":"a"`},
		{"max_wait_bytes", "500", `"message_class":"a","where":{"a":1}`, `"message_class":"a","where":{"a":1}`},
	} {
		t.Run(c.key, func(t *testing.T) {
			withLimit(t, c.key, c.value, func(t *testing.T, s scene) {
				in := s.inbox("a")
				for range 2 { // a wait that has ended leaves its room
					in.wait(`"ack":true,` + c.fits)
					in.Expect("armed")
					in.wait(c.over)
					in.expectLimit(t, c.key)
					in.Publish("attesa/cancel", in.request(`"ack":false`))
					in.Expect("cancelled")
				}
			})
		})
	}
}

func TestWithUsersMaxWaitsPerClientCountsAllOfAUsersConnections(t *testing.T) {
	s := startScene(t, staff+"limits: {max_waits_per_client: 1}")
	s.as("guest").wait(`"message_class":"lobby"`)
	second := listen(s.Dial(s.login("guest")), "guest/second")
	second.wait(`"message_class":"lobby"`)
	second.expectLimit(t, "max_waits_per_client")
	s.as("owner").roundTrip()
}
