package upstream_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// A stage is where a behaviour plays: a requester, a device, and a tree of their own.
type stage struct {
	*testing.T
	mode        string
	me, device  *peer
	class, tree string
	prefix      string
	another     func() *peer
}

// TestOneBehaviourEverywhere runs the same script on each kind of broker. Every
// branch on the mode is a difference that docs/upstream.md names.
func TestOneBehaviourEverywhere(t *testing.T) {
	t.Parallel()
	play := func(t *testing.T, mode, prefix, user, root, requesters, devices string) {
		for name, behaviour := range behaviours {
			t.Run(name, func(t *testing.T) {
				another := func() *peer { return join(t, requesters, prefix, user) }
				level := "t" + strconv.FormatInt(serial.Add(1), 10)
				behaviour(stage{
					t,
					mode,
					another(),
					join(t, devices, prefix, user),
					root + "." + level,
					root + "/" + level,
					prefix,
					another,
				})
			})
		}
	}
	durable := func(t *testing.T, cfg *config.Config) *config.Config {
		cfg.DataDir = t.TempDir()
		return cfg
	}
	t.Run("embedded", func(t *testing.T) {
		b := testbed.Start(t, "data_dir: "+t.TempDir())
		play(t, "embedded", "attesa", "", "plant", b.Address, b.Address)
	})
	t.Run("mosquitto", func(t *testing.T) {
		m := peers.StartMosquitto(t)
		start(t, durable(t, load(t, m.File("attesa.yaml"))))
		play(t, "mosquitto", "attesa", "operator", "plant", m.Address, m.Address)
	})
	t.Run("cluster", func(t *testing.T) {
		c := peers.StartCluster(t)
		s := start(t, durable(t, load(t, c.File("north.yaml"))))
		play(t, "cluster", "attesa-north", "", "north", c.Nodes[1].Address, c.Nodes[2].Address)
		equal(t, "connections lost", s.Waiter().Stats().UpstreamLosses.Load(), 0)
	})
}

// settled publishes, and returns once the waiter has seen the message.
func (s stage) settled(m mqtt.Message) {
	s.Helper()
	witness := s.another()
	witness.arm(`"message_class":%q`, m.Topic)
	s.device.PublishMessage(m)
	witness.Expect("matched")
}

// stored retains a message, and returns once every node has it.
func (s stage) stored(topic, payload string) {
	s.Helper()
	s.settled(mqtt.Message{Topic: topic, Payload: payload, QoS: 1, Retain: true})
	if s.mode == "cluster" { // which stores it a moment after it has delivered it
		witness := s.another()
		testbed.Eventually(s, "the message is stored", func() bool {
			witness.ask("wait", `"message_class":%q,"retained":true,"timeout":0.2`, topic)
			return witness.Reply().Status == "matched"
		})
	}
}

var behaviours = map[string]func(stage){
	"the first message after arming matches, once": func(s stage) {
		s.settled(mqtt.Message{Topic: s.tree + "/order", Payload: "early", QoS: 1})
		s.me.arm(`"id":"a","message_class":%q`, s.class+".order")
		s.me.arm(`"id":"b","message_class":%q`, s.class+".last")
		s.device.Publish(s.tree+"/orders", "another level")
		s.device.Publish(s.tree+"/order/approved", `["42",7]`)
		s.device.Publish(s.tree+"/order", "late")
		s.device.Publish(s.tree+"/last", "end")
		equal(s, "topic", s.me.Expect("matched", "42", "7").Topic, s.tree+"/order/approved")
		s.me.Expect("matched", "end")
	},
	"wildcards, exact topics and where select": func(s stage) {
		s.me.arm(`"message_class":%q,"where":{"kw":{"gt":5}}`, s.class+".*.power")
		s.me.arm(`"message_class":%q`, s.tree+"/relay")
		s.device.Publish(s.tree+"/a/power", `{"kw":1}`)
		s.device.Publish(s.tree+"/relay/command", "on")
		s.device.Publish(s.tree+"/b/power", `{"kw":9}`)
		s.device.Publish(s.tree+"/relay", "\xff")
		s.me.Expect("matched", `{"kw":9}`)
		equal(s, "encoding", s.me.Expect("matched", "/w==").Encoding, "base64")
	},
	"dots and empty levels survive": func(s stage) {
		for _, topic := range []string{s.tree + "/v1.0/x", s.tree + "//x", s.tree + "/x/"} {
			s.me.arm(`"message_class":%q`, topic)
			s.device.Publish(topic, "x")
			equal(s, "topic", s.me.Expect("matched").Topic, topic)
		}
	},
	"every wait and subscriber gets the message": func(s stage) {
		other, subscriber := s.another(), s.another()
		subscriber.Subscribe(s.tree+"/#", 0)
		s.me.arm(`"message_class":%q`, s.class)
		other.arm(`"message_class":%q`, s.class+".a")
		s.me.Publish(s.tree+"/a", "x")
		s.me.Expect("matched", "x")
		other.Expect("matched", "x")
		equal(s, "payload", subscriber.Next().Payload, "x")
	},
	"a message of two classes counts once, and its copies never": func(s stage) {
		subscriber := s.another()
		subscriber.Subscribe(s.tree+"/b", 0)
		s.me.arm(`"id":"f","follow":true,"message_class":%q`, s.class)
		both := s.another()
		both.arm(`"message_class":[%q,%q]`, s.class+".a", s.class+".b")
		s.device.ask("publish", `"message_class":[%q,%q],"value":["v"]`, s.class+".a", s.class+".b")
		equal(s, "matched", s.device.Expect("published").Matched, 2)
		both.Expect("matched", "v")
		equal(s, "a copy", strings.HasPrefix(subscriber.Next().Payload, `{"via":"`+s.prefix), true)
		s.device.Publish(s.tree, "end")
		s.me.Expect("matched", "v")
		s.me.Expect("matched", "end")
		s.me.cancel("f")
	},
	"a payload like a copy is a message, except live on its own class's topic upstream": func(s stage) {
		like := fmt.Sprintf(`{"via":%q,"message_class":[%q],"value":["v"]}`, s.prefix, s.class+".a")
		s.me.arm(`"id":"f","follow":true,"message_class":%q`, s.class)
		s.device.retain(s.tree+"/a", like)
		s.device.Publish(s.tree+"/bridged", like)
		s.device.Publish(s.tree, "end")
		if s.mode == "embedded" {
			equal(s, "topic", s.me.Expect("matched", like).Topic, s.tree+"/a")
		}
		equal(s, "topic", s.me.Expect("matched", like).Topic, s.tree+"/bridged")
		s.me.Expect("matched", "end")
		s.me.cancel("f")
	},
	"a stored message is never a copy": func(s stage) {
		like := fmt.Sprintf(`{"via":%q,"message_class":[%q],"value":["v"]}`, s.prefix, s.class+".a")
		s.device.retain(s.tree+"/a", like)
		testbed.Eventually(s, "a wait gets it", func() bool {
			s.me.ask("wait", `"message_class":%q,"retained":true,"timeout":0.2`, s.class)
			return s.me.Reply().Status == "matched"
		})
	},
	"a wait times out, resumes and is cancelled": func(s stage) {
		s.me.ask("wait", `"message_class":%q,"timeout":0.01`, s.class)
		s.me.Expect("timeout")
		s.me.arm(`"id":"a","message_class":%q`, s.class)
		s.me.ask("wait", `"id":"a","ack":true,"message_class":%q`, s.class)
		equal(s, "resumed", s.me.Expect("armed").Resumed, true)
		s.me.cancel("a")
		s.me.ask("wait", `"message_class":"a.#"`)
		s.me.ExpectRejected("bad_filter")
	},
	"any_of and all_of span trees": func(s stage) {
		conditions := fmt.Sprintf(`[{"message_class":%q},{"message_class":%q}]`, s.class+".a", s.class+".b")
		s.me.arm(`"any_of":%s`, conditions)
		s.me.arm(`"all_of":%s`, conditions)
		s.device.Publish(s.tree+"/b", "1")
		s.device.Publish(s.tree+"/a", "2")
		equal(s, "condition", s.me.Expect("matched", "1").Condition, "1")
		equal(s, "first of all", s.me.Expect("matched").Matches[0].Value[0], "2")
	},
	"a follow gets every message in order": func(s stage) {
		s.me.arm(`"id":"f","follow":true,"message_class":%q`, s.class)
		for i := range 200 {
			s.device.Send(s.device.Packet(mqtt.Message{
				Topic:   s.tree + "/" + strconv.Itoa(i%4/2),
				Payload: strconv.Itoa(i / 2),
				QoS:     1,
			}))
		}
		for i := range 200 {
			equal(s, "seq", s.me.Expect("matched", strconv.Itoa(i/2)).Seq, i+1)
		}
		s.me.cancel("f")
	},
	"from and for see the messages that fail where": func(s stage) {
		s.me.arm(`"message_class":%q,"from":{"w":{"gt":100}},"where":{"w":{"lt":5}},"for":"50ms","select":["n"]`,
			s.class)
		s.settled(mqtt.Message{Topic: s.tree + "/idle", Payload: `{"w":1,"n":"never ran"}`, QoS: 1})
		s.device.Publish(s.tree+"/washer", `{"w":900}`)
		s.device.Publish(s.tree+"/washer", `{"w":1,"n":"done"}`)
		s.me.Expect("matched", "done")
	},
	"from and for start from stored messages": func(s stage) {
		s.stored(s.tree+"/door", "open")
		s.me.arm(`"message_class":%q,"retained":true,"where":{".":"open"},"for":"50ms"`, s.class)
		s.me.Expect("matched", "open")
		s.me.arm(`"message_class":%q,"retained":true,"from":{".":"open"},"where":{".":"shut"}`, s.class)
		s.device.Publish(s.tree+"/door", "shut")
		s.me.Expect("matched", "shut")
	},
	"merge sees the fields of each class's earlier messages": func(s stage) {
		s.me.arm(`"message_class":%q,"merge":true,"where":{"on":true,"w":{"lt":5}},"for":"50ms"`, s.class)
		s.device.Publish(s.tree+"/plug", `{"on":true,"w":900}`)
		s.device.Publish(s.tree+"/other", `{"w":2}`)
		s.device.Publish(s.tree+"/plug", `{"w":1}`)
		s.me.Expect("matched", `{"w":1}`)
	},
	"merge starts from a stored message": func(s stage) {
		s.stored(s.tree+"/plug", `{"on":true,"w":900}`)
		s.me.arm(`"message_class":%q,"merge":true,"retained":true,"where":{"on":true,"w":{"lt":5}}`, s.class)
		s.device.Publish(s.tree+"/plug", `{"w":1}`)
		s.me.Expect("matched")
	},
	"silent names the topic that stopped, or none": func(s stage) {
		s.me.arm(`"message_class":%q,"silent":"50ms"`, s.class)
		equal(s, "topic", s.me.Expect("matched").Topic, "")
		s.me.arm(`"message_class":%q,"silent":"1s"`, s.class)
		s.device.Publish(s.tree+"/sensor", "1")
		equal(s, "topic", s.me.Expect("matched").Topic, s.tree+"/sensor")
	},
	"in_order, together and need span trees": func(s stage) {
		on := func(name string) string {
			return fmt.Sprintf(`{"message_class":%q,"where":{"on":true}}`, s.class+"."+name)
		}
		ordered, together := s.another(), s.another()
		ordered.arm(`"in_order":true,"all_of":[%s,%s]`, on("a"), on("b"))
		together.arm(`"together":true,"all_of":[%s,%s]`, on("a"), on("b"))
		s.me.arm(`"need":2,"all_of":[%s,%s,%s]`, on("a"), on("b"), on("c"))
		first, last := `{"on":true,"n":1}`, `{"on":true,"n":2}`
		for _, m := range [][2]string{{"b", first}, {"b", `{"on":false}`}, {"a", first}, {"b", last}} {
			s.device.Publish(s.tree+"/"+m[0], m[1])
		}
		equal(s, "b, in order", ordered.Expect("matched").Matches[1].Value[0], last)
		equal(s, "b, together", together.Expect("matched").Matches[1].Value[0], last)
		equal(s, "b, of two", s.me.Expect("matched").Matches[1].Value[0], first)
	},
	"a barrier releases its members together": func(s stage) {
		s.me.arm(`"id":"a","barrier":%q,"parties":2`, s.class)
		s.device.ask("wait", `"id":"b","barrier":%q,"parties":2`, s.class)
		s.me.Expect("matched", "a", "b")
		s.device.Expect("matched", "a", "b")
	},
	"a stored message counts only where it is asked for": func(s stage) {
		s.stored(s.tree+"/a/state", "offline")
		s.stored(s.tree+"/b/state", "online")
		s.me.arm(`"id":"plain","message_class":%q`, s.class)
		for range 2 { // the tree is held already, and so is the second connection next time
			s.me.arm(`"message_class":%q,"retained":true,"where":{".":"online"}`, s.class+".*.state")
			equal(s, "retained", s.me.Expect("matched", "online").Retained, true)
		}
		s.me.cancel("plain")
		s.me.arm(`"message_class":%q,"retained":true,"where":{".":"online"}`, s.class+".a")
		s.device.retain(s.tree+"/a/state", "online")
		equal(s, "retained", s.me.Expect("matched", "online").Retained, false)
	},
	"a durable outcome is kept": func(s stage) {
		s.me.arm(`"id":"d","durable":true,"message_class":%q`, s.class)
		s.device.Publish(s.tree, "x")
		equal(s, "gap", s.me.Expect("matched", "x").Gap, false)
		s.me.ask("wait", `"id":"d","durable":true,"ack":true,"message_class":%q`, s.class)
		s.me.Expect("matched", "x")
	},
	"a leading wildcard needs the embedded broker": func(s stage) {
		s.me.ask("wait", `"id":"a","ack":true,"message_class":"*.x"`)
		if s.mode != "embedded" {
			s.me.ExpectRejected("unsupported")
			return
		}
		s.me.Expect("armed")
		s.me.cancel("a")
	},
	"a space in a topic needs a broker that allows it": func(s stage) {
		subscriber := s.another()
		subscriber.Subscribe(s.tree+"/#", 0)
		s.me.arm(`"message_class":%q`, s.class+".living room")
		s.device.ask("publish", `"message_class":[%q,%q]`, s.class+".living room", s.class+".end")
		s.me.Expect("matched")
		if s.mode != "cluster" {
			equal(s, "first copy", subscriber.Next().Topic, s.tree+"/living room")
		}
		equal(s, "last copy", subscriber.Next().Topic, s.tree+"/end")
	},
	"a request with nowhere to answer goes to the errors topic": func(s stage) {
		admin := s.another()
		admin.Subscribe(s.prefix+"/errors", 1)
		s.me.replyTo = "elsewhere"
		s.me.ask("wait", `"message_class":%q`, s.class)
		admin.ExpectRejected("bad_request")
	},
	"only the embedded broker sees a requester leave": func(s stage) {
		s.me.arm(`"message_class":%q`, s.class)
		s.me.Disconnect()
		s.device.ask("publish", `"message_class":%q`, s.class)
		equal(s, "the wait is still there", s.device.Expect("published").Matched == 1, s.mode != "embedded")
	},
}
