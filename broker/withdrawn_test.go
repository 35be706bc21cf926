package broker_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

const (
	everything = `gw, publish: [plant], receive: [plant]`
	noSecrets  = `gw, publish: [plant], receive: [plant], deny: [plant.secret]`
	removed    = `somebody`
)

// A changing is a broker whose user gw is given other grants.
type changing struct {
	scene
	storage  string
	restarts bool
}

func eachChange(t *testing.T, ways string, test func(*testing.T, *changing)) {
	for way := range strings.SplitSeq(ways, ", ") {
		t.Run(way, func(t *testing.T) {
			c := &changing{restarts: way == "restart"}
			if way != "memory" {
				c.storage = fmt.Sprintf("data_dir: %q\n", t.TempDir())
			}
			c.scene = scene{testbed.Start(t, c.yaml(everything)), t, 5}
			test(t, c)
		})
	}
}

func (c *changing) yaml(user string) string {
	return c.storage + usersYAML(`device, publish: ["*"], receive: ["*"]`, user)
}

func (c *changing) change(user string) {
	if !c.restarts {
		c.reloadWith(c.yaml(user))
		return
	}
	c.Stop()
	c.Broker = testbed.Start(c.t, c.yaml(user))
}

// session connects gw's persistent session, which acknowledges nothing by itself.
func (c *changing) session() inbox {
	o := c.login("gw")
	o.ClientID, o.Persistent, o.ManualAck = "gw", true, true
	return listen(c.Dial(o), "gw")
}

func (c *changing) publish(topic, payload string) {
	device := c.Dial(c.login("device"))
	device.PublishMessage(mqtt.Message{Topic: topic, Payload: payload, QoS: 2})
	device.Disconnect()
}

func TestAQueueKeepsBackWhatItsUserMayNoLongerReceive(t *testing.T) {
	eachChange(t, "memory, reload, restart", func(t *testing.T, c *changing) {
		gw := c.session()
		gw.Subscribe("plant/#", 1)
		c.publish("plant/secret", "unacknowledged")
		gw.Next()
		gw.Disconnect()
		c.publish("plant/secret", "queued")
		c.publish("plant/public", "public")

		c.change(noSecrets)
		expectEqual(t, "the first message", c.session().Next().Payload, "public")
		c.Log.Await(t, "withheld a queued message.*plant/secret")
	})
}

func TestAWithheldMessageOfQoS2FreesItsPacketID(t *testing.T) {
	eachChange(t, "memory, reload, restart", func(t *testing.T, c *changing) {
		gw := c.session()
		gw.Subscribe("plant/#", 2)
		c.publish("plant/secret", "unacknowledged")
		id := mqtt.Uint16(gw.Next().ID)
		gw.Disconnect()

		c.change(noSecrets)
		o := c.login("gw")
		o.ClientID, o.Persistent = "gw", true
		again := c.Dial(o)
		p, err := again.TryRead()
		expectEqual(t, "the first packet", fmt.Sprintf("%v %x %v", p.Type, p.Body[:2], err),
			fmt.Sprintf("%v %x <nil>", mqtt.Pubrel, id))
		again.Send(mqtt.Packet{Type: mqtt.Pubcomp, Body: id})
		c.publish("plant/public", "public")
		expectEqual(t, "the next message", again.Next().Payload, "public")
	})
}

func TestQueuedRepliesAreJudgedAsTheyLeave(t *testing.T) {
	eachChange(t, "memory, reload, restart", func(t *testing.T, c *changing) {
		gw := c.session()
		gw.wait(`"id":"follow","message_class":"plant","follow":true,"max_reply":128`)
		gw.wait(`"id":"single","message_class":"plant.secret"`)
		gw.Disconnect()
		c.publish("plant/secret", strings.Repeat("s", 50)) // leaves the follow no room to name its class
		c.publish("plant/public", "public")

		c.change(noSecrets)
		gw = c.session()
		expectEqual(t, "the rejected wait", gw.ExpectRejected("not_authorized").ID, "single")
		expectEqual(t, "the follow's first match", gw.Expect("matched").Seq, 2)
	})
}

func TestAClientsSessionGoesOnWithoutItsWithdrawnMatches(t *testing.T) {
	eachChange(t, "reload, restart", func(t *testing.T, c *changing) {
		open := func() *client.Session {
			gw, err := client.Connect(t.Context(),
				client.Options{Broker: c.Address, Username: "gw", Password: "open sesame"})
			expectEqual(t, "connecting", err, nil)
			t.Cleanup(func() { gw.Close() })
			session, err := gw.OpenSessionJSON(t.Context(), "s", []byte(`{"message_class":"plant"}`))
			expectEqual(t, "opening", err, nil)
			t.Cleanup(session.Close)
			return session
		}
		open().Close()
		c.publish("plant/secret", "saffron")
		c.publish("plant/public", "public")

		c.change(noSecrets)
		_, err := open().Next(t.Context())
		expectEqual(t, "the gap is said", errors.Is(err, client.ErrInterrupted), true)
		reply, err := open().Next(t.Context())
		expectEqual(t, "the first match", fmt.Sprint(reply.Value, err), "[public] <nil>")
	})
}

func TestAQueuedTimeoutOrListQuotesNoWithdrawnMessage(t *testing.T) {
	eachChange(t, "memory, reload, restart", func(t *testing.T, c *changing) {
		gw := c.session()
		gw.PublishMessage(mqtt.Message{Topic: "plant/secret", Payload: "saffron", QoS: 1, Retain: true})
		const unmet = `"message_class":"plant","retained":true,"where":{".":"salt"}`
		gw.wait(unmet + `,"explain":true,"timeout":0.001`)
		expectEqual(t, "the timeout quotes", strings.Contains(gw.Next().Payload, "saffron"), true)
		gw.wait(unmet)
		gw.Publish("attesa/list", gw.request(`"id":"list"`))
		expectEqual(t, "the list quotes", strings.Contains(gw.Next().Payload, "saffron"), true)
		gw.Disconnect()

		c.change(noSecrets)
		gw = c.session()
		expectEqual(t, "the timeout", gw.Next().Payload, `{"status":"timeout","truncated":true}`)
		expectEqual(t, "the rejected request", gw.ExpectRejected("not_authorized").ID, "list")
	})
}

func TestAnAllOfThatAWithdrawnMessageHalfMetIsRejected(t *testing.T) {
	eachChange(t, "reload, restart", func(_ *testing.T, c *changing) {
		const wait = `"id":"w","durable":true,"all_of":[{"message_class":"plant"},{"message_class":"plant.done"}]`
		gw := c.as("gw")
		gw.wait(wait)
		gw.Disconnect()
		c.publish("plant/secret", "saffron")

		c.change(noSecrets)
		c.publish("plant/done", "done")
		gw = c.as("gw")
		gw.wait(wait)
		gw.ExpectRejected("not_authorized")
	})
}

func TestAWaitThatCouldNotBeArmedNowIsRejected(t *testing.T) {
	eachChange(t, "memory", func(t *testing.T, c *changing) {
		gw := c.as("gw")
		gw.wait(`"any_of":[{"message_class":"plant.done"},{"message_class":"plant.secret.fault"}]`)
		gw.wait(`"barrier":"plant.secret.start","parties":2`)
		gw.wait(`"message_class":"plant"`)
		c.change(noSecrets)
		gw.ExpectRejected("not_authorized")
		gw.ExpectRejected("not_authorized")
		expectEqual(t, "waits", c.Waiter().Size().Pending, 1)
	})
}

func TestAKeptOutcomeIsJudgedEachTimeItIsCollected(t *testing.T) {
	eachChange(t, "reload, restart", func(t *testing.T, c *changing) {
		collect := func(fields string) inbox {
			gw := c.as("gw")
			gw.wait(`"durable":true,"explain":true,` + fields)
			return gw
		}
		const (
			single  = `"id":"single","message_class":"plant"`
			several = `"id":"several","message_class":"plant.public"`
			partial = `"id":"partial","timeout":0.001,"all_of":[{"message_class":"plant","retained":true},` +
				`{"message_class":"plant","retained":true,"where":{".":"salt"}}]`
		)
		collect(single).Disconnect()
		collect(several).Disconnect()
		device := c.as("device")
		device.PublishMessage(mqtt.Message{Topic: "plant/secret", Payload: "saffron", QoS: 1, Retain: true})
		device.Publish("attesa/publish", `{"message_class":["plant.secret","plant.public"],"value":["both"]}`)
		collect(partial).Expect("timeout")

		c.change(noSecrets)
		collect(single).ExpectRejected("not_authorized")
		expectEqual(t, "classes", fmt.Sprint(collect(several).Expect("matched", "both").Classes), "[plant.public]")
		timeout := collect(partial).Next().Payload
		if strings.Contains(timeout, "saffron") || !strings.Contains(timeout, "may no longer receive") {
			t.Errorf("the timeout is %s", timeout)
		}

		c.change(everything)
		collect(single).Expect("matched", "saffron")
		expectEqual(t, "partial and reason", strings.Count(collect(partial).Next().Payload, "saffron"), 2)
	})
}

func TestAUserWhoIsAddedAgainStartsEmpty(t *testing.T) {
	eachChange(t, "reload, restart", func(t *testing.T, c *changing) {
		const wait = `"id":"ended","durable":true,"ack":true,"message_class":"plant"`
		gw := c.session()
		gw.wait(wait)
		gw.wait(`"id":"pending","durable":true,"message_class":"plant.later"`)
		gw.Disconnect()
		c.publish("plant/secret", "saffron")
		o := c.login("gw")
		o.ClientID, o.Persistent = "dies", true
		o.Will = &mqtt.Message{
			Topic:      "plant/will",
			Payload:    "gone",
			Retain:     true,
			Properties: mqtt.Properties{mqtt.WillDelay: mqtt.Uint32(600)},
		}
		c.Dial(o).Close()

		c.change(removed)
		c.Log.Await(t, "will: this user may not publish")
		c.change(everything)
		recent, _ := c.Waiter().Inspect("gw").Recent()
		expectEqual(t, "outcomes in its history", len(recent), 0)
		c.restarts = true
		c.change(everything)
		expectEqual(t, "waits and outcomes", c.Waiter().Size(), stats.Size{})
		gw = c.session()
		gw.Subscribe("plant/will", 1)
		gw.wait(wait)
		expectEqual(t, "resumed", gw.Expect("armed").Resumed, false)
	})
}
