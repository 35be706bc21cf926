package broker_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// matchesOnly requires that a filter gets the wanted topics and none of the
// others, whether they are published after it or retained before it.
func matchesOnly(filter string, wanted []string, others ...string) func(trial) {
	return func(t trial) {
		live := t.client().subscribed(filter, 0)
		for _, topic := range slices.Concat(others, wanted) {
			t.retain(topic, "x")
		}
		for _, c := range []strictClient{live, t.client().subscribed(filter, 0)} {
			var got []string
			for range wanted {
				got = append(got, c.Next().Topic)
			}
			c.expectQuiet()
			t.equal("topics", strings.Join(slices.Sorted(slices.Values(got)), " "),
				strings.Join(slices.Sorted(slices.Values(wanted)), " "))
		}
	}
}

func refusesFilters(filters ...string) func(trial) {
	return func(t trial) {
		for _, filter := range filters {
			c := t.client()
			if t.version == 5 {
				t.equal(filter, c.SubscribeWith(filter, 0, nil), byte(0x8F))
				continue
			}
			c.Send(rawPacket(0x82, mqttID(1), mqttField(filter), "\x00"))
			c.expectEnd(0)
		}
	}
}

func TestConformanceOfSubscriptions(t *testing.T) {
	checkStatements(t, inMemory, []statement{
		{"2.3.1-7,3.8.4-1,3.8.4-2,3.8.4-4,3.8.4-5,3.9.3-1", "2.2.1-6,3.8.4-1,3.8.4-2,3.8.4-5,3.8.4-6,3.8.4-7,3.9.3-1",
			"one SUBACK has a code for each filter, in order", func(t trial) {
				c := t.client()
				c.Send(rawPacket(0x82, mqttID(0xABCD), t.properties(), mqttField("t"),
					"\x02", mqttField("$share//t"), "\x01", mqttField("b"), "\x00", mqttField("t"), "\x01"))
				c.expect(0x90, mqttID(0xABCD), t.properties(), string([]byte{2, t.code(0x80, 0x8F), 0, 1}))
				t.publishOn(2, "x")
				t.equal("QoS", c.receive("x").QoS, byte(1))
				c.expectQuiet()
			}},
		{"3.8.4-3", "3.8.4-3,3.8.4-4", "a subscription is replaced, and its retained messages sent again",
			func(t trial) {
				t.retain("t", "stored")
				c := t.client()
				for qos := range byte(2) {
					t.equal("QoS", c.subscribed("t", qos).receive("stored").QoS, qos)
				}
				t.publishOn(1, "live")
				c.receive("live")
				c.expectQuiet()
			}},
		{"3.10.4-1,3.10.4-2,3.10.4-4,3.10.4-5,3.10.4-6",
			"3.10.4-1,3.10.4-2,3.10.4-4,3.10.4-5,3.10.4-6,3.11.3-1,3.11.3-2",
			"UNSUBSCRIBE removes exactly its filters, with one UNSUBACK", func(t trial) {
				c := t.client().subscribed("t", 0).subscribed("a/+", 0)
				c.Send(rawPacket(0xA2, mqttID(0xABCD), t.properties(), mqttField("a/b"),
					mqttField("t"), mqttField("#"), mqttField("t")))
				c.expect(0xB0, mqttID(0xABCD), t.properties(), t.only5("\x11\x00\x11\x11"))
				t.publishOn(1, "unwanted")
				t.publish(mqtt.Message{Topic: "a/b", Payload: "wanted"})
				c.receive("wanted")
			}},
		{"3.3.5-1", "3.3.4-2", "overlapping subscriptions give the highest QoS", func(t trial) {
			c := t.client().subscribed("#", 0).subscribed("t", 2).subscribed("+", 1)
			t.publishOn(2, "x")
			t.equal("QoS", c.receive("x").QoS, byte(2))
			c.expectQuiet()
		}},
		{"", "3.3.4-3,3.3.4-4", "a message has the identifiers of all its subscriptions", func(t trial) {
			c := t.client().subscribed("t/#", 0)
			c.SubscribeWith("#", 0, mqtt.Properties{mqtt.SubscriptionID: {2}})
			c.SubscribeWith("t", 0, mqtt.Properties{mqtt.SubscriptionID: {1}})
			t.retain("t", "x")
			t.equal("identifiers",
				string(slices.Sorted(slices.Values(c.receive("x").Properties[mqtt.SubscriptionID]))), "\x01\x02")
			c.Unsubscribe("#")
			const largest = "\xff\xff\xff\x7f"
			c.SubscribeWith("t", 0, mqtt.Properties{mqtt.SubscriptionID: []byte(largest)})
			t.equal("that of a retained message", string(c.receive("x").Properties[mqtt.SubscriptionID]), largest)
			c.subscribed("t", retainedNever)
			t.publishOn(0, "x")
			t.equal("properties, once it is replaced by none", len(c.receive("x").Properties), 0)
		}},
		{"", "3.8.3-3", "No Local keeps a client's own messages from it", func(t trial) {
			c := t.client().subscribed("t", noLocal)
			c.Publish("t", "own")
			t.publishOn(0, "another's")
			c.receive("another's")
		}},
		{"4.7.1-2", "4.7.1-1", "the multi-level wildcard is a whole last level",
			refusesFilters("a#", "a/#/b", "#/", "##")},
		{"4.7.1-3", "4.7.1-2", "the single-level wildcard is a whole level", refusesFilters("a+", "+a/b", "a/++")},
		{"4.7.3-1", "4.7.3-1", "a filter is not empty", refusesFilters("")},
		{"", "4.8.2-1,4.8.2-2", "a shared subscription has a plain name and a filter",
			refusesFilters("$share//t", "$share/g", "$share/g/", "$share/+/t", "$share/g#/t")},
		{"3.3.2-3", "3.3.2-3", "the multi-level wildcard takes its parent too",
			matchesOnly("a/#", []string{"a", "a/", "a/b/c"}, "ab", "b/a", "/a")},
		{"3.3.2-3", "3.3.2-3", "the single-level wildcard takes one level, even an empty one",
			matchesOnly("+/+", []string{"/", "/a", "a/", "a/b"}, "a", "a/b/c")},
		{"3.3.2-3", "3.3.2-3", "wildcards combine", matchesOnly("a/+/#", []string{"a/b", "a//c"}, "a")},
		{"4.7.2-1", "4.7.2-1", "a leading multi-level wildcard misses dollar topics",
			matchesOnly("#", []string{"a/$b"}, "$app", "$app/x")},
		{"4.7.2-1", "4.7.2-1", "a leading single-level wildcard misses dollar topics",
			matchesOnly("+/x", []string{"app/x"}, "$app/x")},
		{"§4.7.2", "§4.7.2", "a dollar topic can be named", matchesOnly("$app/#", []string{"$app/x"}, "app/x")},
		{
			"4.7.3-4",
			"4.7.3-4",
			"nothing is normalised",
			matchesOnly("\u00e9/a.b *", []string{"\u00e9/a.b *"}, "e\u0301/a.b *",
				"\u00c9/a.b *", "\u00e9//a.b *", "\u00e9/a/b *", "\u00e9/a.b x"),
		},
		{"1.5.3-3", "1.5.4-3", "a byte order mark is kept", matchesOnly("\ufefft", []string{"\ufefft"}, "t")},
	})
}

func TestConformanceOfRetainedMessages(t *testing.T) {
	checkStatements(t, inMemory, []statement{
		{"3.3.1-5,3.3.1-6,3.3.1-7,3.3.1-8", "3.3.1-5,3.3.1-9",
			"the last is kept, with its QoS, for a new subscription", func(t trial) {
				for _, qos := range []byte{2, 1, 0} {
					payload := string('0' + rune(qos))
					t.publish(mqtt.Message{Topic: "t", Payload: payload, QoS: qos, Retain: true})
					c := t.client().subscribed("t", 2)
					m := c.receive(payload)
					t.equal("retained, at its QoS", m.Retain && m.QoS == qos, true)
					c.expectQuiet()
				}
			}},
		{"3.3.1-9", "3.3.1-12", "an established subscription gets no retain flag", func(t trial) {
			c := t.client().subscribed("t", 0)
			t.retain("t", "x")
			t.equal("retain", c.receive("x").Retain, false)
		}},
		{"3.3.1-10,3.3.1-11", "3.3.1-6,3.3.1-7", "an empty one is delivered, clears, and is not kept", func(t trial) {
			t.retain("t", "x")
			c := t.client().subscribed("t", 0)
			c.receive("x")
			t.retain("t", "")
			c.receive("")
			t.client().subscribed("t", 0).expectQuiet()
		}},
		{"3.3.1-12", "3.3.1-8", "a message without the flag leaves it alone", func(t trial) {
			t.retain("t", "stored")
			t.publishOn(1, "live", "")
			t.client().subscribed("t", 0).receive("stored")
		}},
		{"", "3.3.1-10", "Retain Handling 1 sends them to a new subscription only", func(t trial) {
			t.retain("t", "x")
			c := t.client().subscribed("t", retainedIfNew)
			c.receive("x")
			c.subscribed("t", retainedIfNew).expectQuiet()
		}},
		{"", "3.3.1-11", "Retain Handling 2 never sends them", func(t trial) {
			t.retain("t", "x")
			t.client().subscribed("t", retainedNever).expectQuiet()
		}},
		{"", "3.3.1-13", "Retain As Published keeps the flag", func(t trial) {
			c := t.client().subscribed("t", retainAsPublished)
			t.retain("t", "retained")
			t.publishOn(1, "not")
			t.equal("flags", [2]bool{c.receive("retained").Retain, c.receive("not").Retain}, [2]bool{true, false})
		}},
		{"", "§4.8.2", "a shared subscription is sent none", func(t trial) {
			t.retain("t", "x")
			t.client().subscribed("$share/g/t", 0).expectQuiet()
		}},
	})
}
