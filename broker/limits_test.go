package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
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

func TestMaxPacketSize(t *testing.T) {
	withLimit(t, "max_packet_size", "1000", func(t *testing.T, s scene) {
		c := s.dial()
		if s.version == 5 {
			expectEqual(t, "announced", string(c.Connack[mqtt.MaximumPacketSize]), string(mqtt.Uint32(1000)))
		}
		packet := func(payload string) mqtt.Packet {
			return c.Packet(mqtt.Message{Topic: "z", Payload: payload, QoS: 1})
		}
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
	t.Parallel()
	ca := testbed.Authority(t)
	for name, listener := range map[string]string{
		"tcp":       "",
		"tls":       tlsYAML(ca.Issue("server"), nil),
		"websocket": webSocketYAML,
	} {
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

func TestEveryClientPastMaxConnectionsIsToldSo(t *testing.T) {
	t.Parallel()
	s := startScene(t, "limits: {max_connections: 1, connect_timeout: 1h}")
	in := s.inbox("a")
	for range 100 { // which never speak
		dialSocket(t, s.Address)
	}
	var clients sync.WaitGroup
	for range 300 {
		socket := dialSocket(t, s.Address)
		clients.Go(func() {
			defer socket.Close()
			if _, err := mqtt.Over(t, socket, mqtt.Options{Version: 5}); !errors.Is(err, mqtt.Refusal(codeBusy)) {
				t.Errorf("got %v, want a CONNACK that says busy", err)
			}
		})
	}
	clients.Wait()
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
	t.Parallel()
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
	t.Parallel()
	withLimit(t, "stall_timeout", "1s", func(t *testing.T, s scene) {
		reader := s.dial()
		reader.Subscribe("a", 1)
		publisher := s.dial()
		for range 1100 {
			publisher.Publish("a", "")
		}
		expectEqual(t, "DISCONNECT of one who reads and never acknowledges",
			reader.ExpectClosed(), s.code(0, codeOverQuota))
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

func TestWildcardLevelsCountAgainstMaxSubscriptions(t *testing.T) {
	withLimit(t, "max_subscriptions", "10", func(_ *testing.T, s scene) {
		c, deep := s.dial(), "a"+strings.Repeat("/+", 9)
		c.Subscribe(deep, 0)
		s.expectSubscriptionRefused(c, "b/+", codeOverQuota)
		c.Subscribe("b/#", 0)
		c.Unsubscribe(deep)
		c.Subscribe("b/+", 0)
	})
}

func TestWildcardLevelsCountAgainstMaxWaitBytes(t *testing.T) {
	s := startScene(t, "limits: {max_wait_bytes: 10KiB}")
	in := s.inbox("a")
	for range 100 { // they share their levels
		in.wait(`"message_class":"plant.*.alarm"`)
	}
	in.wait(`"id":"deep","message_class":"a` + strings.Repeat(".*", 60) + `"`)
	in.ExpectNothing()
	in.wait(`"message_class":"b.*"`)
	in.ExpectRejected("limit")
	in.roundTrip()
	in.Publish("attesa/cancel", in.request(`"id":"deep"`))
	in.Expect("cancelled")
	in.wait(`"message_class":"b.*","ack":true`)
	in.Expect("armed")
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
				expectEqual(t, "PUBACK for "+topic,
					c.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true}).Code, 0)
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
		{
			"max_tests",
			"2",
			`"message_class":"a","where":{"a":1,"b":2}`,
			`"message_class":"a","where":{"a":1,"b":2,"c":3}`,
		},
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
