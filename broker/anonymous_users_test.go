package broker_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/testbed"
	"github.com/attesa-mqtt/attesa/internal/testbed/mqtt"
)

func TestAnonymousUsersDoNotReadEachOthersReplies(t *testing.T) {
	b := testbed.Start(t, `listeners:
  - {address: "127.0.0.1:0", anonymous_user: local}
  - {address: "127.0.0.1:0", anonymous_user: guest}
users:
  - {name: local, publish: ["*"], receive: ["*"]}
  - {name: guest, receive: [public]}`)
	local, guest := b.Dial(mqtt.Options{}), mqtt.Dial(t, b.Addrs()[1].String(), mqtt.Options{})
	guest.Subscribe("attesa/reply/me", 0)
	local.Subscribe("attesa/reply/me", 0)
	local.Publish("attesa/wait", `{"message_class":"secret","reply_to":"attesa/reply/me"}`)
	local.Publish("secret", "42")
	if local.Sync() == 0 {
		t.Error("the requester got no reply")
	}
	guest.ExpectNothing()
}
