package broker_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// expectHangUp sends bytes on a new connection, which the broker must then close.
func expectHangUp(t *testing.T, address string, bytes []byte) {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(mqtt.Patience))
	_, _ = conn.Write(bytes) // the broker may have closed it already
	if _, err := io.Copy(io.Discard, conn); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection stayed open")
	}
}

func TestATruncatedSubscribeEndsOnlyItsConnection(t *testing.T) {
	b := start(t, "")
	bystander := b.dial(mqtt.Options{})
	c := b.dial(mqtt.Options{Version: 5, Will: &mqtt.Message{Topic: "gone", Payload: "x"}})
	bystander.Subscribe("gone", 0)
	c.Subscribe("t", 1)
	c.Send(mqtt.Packet{
		Type:  mqtt.Subscribe,
		Flags: 2,
		Body:  slices.Concat(mqtt.Uint16(2), []byte{0}, mqtt.String("no/options")),
	})
	expectEqual(t, "reason", c.ExpectClosed(), 0x81)
	expectEqual(t, "will", bystander.Next().Topic, "gone")
	bystander.Publish("t", "x")
	expectEqual(t, "queued for its subscription", b.ours.Waiter().Stats().QueuedBytes.Load(), 0)
}

func TestAConnectionMustSoonSendASmallConnect(t *testing.T) {
	t.Run("size", func(t *testing.T) {
		b := start(t, "limits: {connect_timeout: 1h}")
		expectHangUp(t, b.address, []byte{mqtt.Connect << 4, 0xff, 0xff, 0xff, 0x7f})
		expectEqual(t, "announced", string(b.dial(mqtt.Options{Version: 5}).Connack[mqtt.MaximumPacketSize]),
			string(mqtt.Uint32(8<<20)))
	})
	t.Run("time", func(t *testing.T) { expectHangUp(t, start(t, "limits: {connect_timeout: 50ms}").address, nil) })
}

func TestAPubackSaysOnlySuccess(t *testing.T) {
	c := start(t, "").dial(mqtt.Options{Version: 5})
	ack := c.PublishMessage(mqtt.Message{
		Topic:      "t",
		QoS:        1,
		Properties: mqtt.Properties{mqtt.UserProperty: append(mqtt.String("k"), mqtt.String("v")...)},
	})
	expectEqual(t, "code and properties", fmt.Sprint(ack.Code, len(ack.Properties)), "0 0")
}

func TestExtremeKeepalivesAndTopics(t *testing.T) {
	t.Parallel()
	t.Run("keep-alive", func(t *testing.T) {
		b := start(t, "")
		patient := b.dial(mqtt.Options{Keepalive: 43691})
		b.dial(mqtt.Options{Keepalive: 1}).ExpectClosed()
		patient.Publish("t", "still here")
	})
	t.Run("depth", func(t *testing.T) {
		c, deep := start(t, "").dial(mqtt.Options{Version: 5}), strings.Repeat("a/", 8000)
		expectEqual(t, "SUBACK", c.SubscribeWith(deep, 0, nil), 0x8F)
		expectEqual(t, "PUBACK", c.PublishMessage(mqtt.Message{Topic: deep, Payload: "x", QoS: 1, Retain: true}).Code,
			0x90)
	})
}

func TestRetainedMessagesLastAndAreNeverMissed(t *testing.T) {
	t.Run("expiry", func(t *testing.T) {
		c := start(t, "").dial(mqtt.Options{Version: 5})
		c.PublishMessage(mqtt.Message{Topic: "t", Payload: "x", QoS: 1, Retain: true})
		c.Subscribe("t", 0)
		expectEqual(t, "bytes of expiry", len(c.Next().Properties[mqtt.MessageExpiry]), 0)
	})
	t.Run("race", func(t *testing.T) {
		b := start(t, "")
		sub, pub := b.dial(mqtt.Options{}), b.dial(mqtt.Options{})
		for round := range 1000 {
			root := strconv.Itoa(round)
			var racer sync.WaitGroup
			racer.Go(func() {
				pub.PublishMessage(mqtt.Message{Topic: root + "/x", Payload: root, QoS: 1, Retain: true})
			})
			sub.Subscribe(root+"/+", 0)
			racer.Wait()
			for sub.Next().Payload != root { // the round before may have come both live and retained
				continue
			}
		}
	})
}

func TestFiltersMeanWhatMQTTSays(t *testing.T) {
	c := start(t, "").dial(mqtt.Options{Version: 5})
	for _, malformed := range []string{"a+/b", "a/b#", "$share/g", "$share//t"} {
		if code := c.SubscribeWith(malformed, 0, nil); code != 0x8F {
			t.Errorf("%s: got code %#x, want it refused", malformed, code)
		}
	}
	c.PublishMessage(mqtt.Message{Topic: "$app/state", Payload: "x", QoS: 1, Retain: true})
	c.Subscribe("+/state", 0)
	c.Subscribe("$share/g/#", 0)
	c.Publish("$app/state", "x")
	c.ExpectNothing()
	c.Unsubscribe("$share/g/#")
	c.Subscribe("a/+/#", 0)
	c.Publish("a/b", "x")
	expectEqual(t, "topic", c.Next().Topic, "a/b")
}

// startWithUsers grants ann and bob each their own tree.
func startWithUsers(t *testing.T) target {
	return start(t, fmt.Sprintf(`users:
- {name: ann, password_hash: %[1]q, publish: [ann], receive: [ann]}
- {name: bob, password_hash: %[1]q, publish: [bob], receive: [bob]}`, testbed.Hash("pw")))
}

func TestNothingSkipsTheAccessCheck(t *testing.T) {
	ann := mqtt.Options{Version: 5, Username: "ann", Password: "pw", ClientID: "shared", Persistent: true}
	bob := mqtt.Options{Version: 5, Username: "bob", Password: "pw", ClientID: "shared", Persistent: true}
	t.Run("will", func(t *testing.T) {
		bob := bob
		bob.Will = &mqtt.Message{Topic: "ann/x", Payload: "forged"}
		_, err := mqtt.TryDial(t, startWithUsers(t).address, bob)
		expectEqual(t, "CONNACK", err, error(mqtt.Refusal(0x87)))
	})
	t.Run("client id", func(t *testing.T) {
		b := startWithUsers(t)
		owner := b.dial(ann)
		owner.Subscribe("ann/x", 1)
		owner.Publish("ann/x", "private")
		stranger := b.dial(bob)
		expectEqual(t, "session present", stranger.SessionPresent, false)
		stranger.ExpectNothing()
		expectEqual(t, "messages for the owner", owner.Sync(), 1)
	})
	t.Run("alias", func(t *testing.T) {
		c := startWithUsers(t).dial(bob)
		alias := mqtt.Properties{mqtt.TopicAlias: mqtt.Uint16(1)}
		for _, topic := range []string{"bob/x", "ann/x"} {
			named := c.PublishMessage(mqtt.Message{Topic: topic, QoS: 1, Properties: alias}).Code
			expectEqual(t, "refused on "+topic, named == 0x87, topic == "ann/x")
			expectEqual(t, "PUBACK by alias", c.PublishMessage(mqtt.Message{QoS: 1, Properties: alias}).Code, named)
		}
	})
}

// The other halves of this fault are tested with WebSocket and with data_dir.
func TestWhatIsNotGrantedIsDenied(t *testing.T) {
	c := startWithUsers(t).dial(mqtt.Options{Version: 5, Username: "ann", Password: "pw"})
	expectEqual(t, "SUBACK", c.SubscribeWith("unlisted", 0, nil), 0x87)
	expectEqual(t, "PUBACK", c.PublishMessage(mqtt.Message{Topic: "unlisted", QoS: 1}).Code, 0x87)
}
