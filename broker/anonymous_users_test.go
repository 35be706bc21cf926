package broker_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// dialLocalAndGuest connects two anonymous users, of whom guest may receive only public.
func dialLocalAndGuest(t *testing.T) (local, guest *mqtt.Client) {
	t.Helper()
	b := testbed.Start(t, `listeners:
  - {address: "127.0.0.1:0", anonymous_user: local}
  - {address: "127.0.0.1:0", anonymous_user: guest}
users:
  - {name: local, publish: ["*"], receive: ["*"]}
  - {name: guest, receive: [public]}`)
	return b.Dial(mqtt.Options{}), mqtt.Dial(t, b.Addrs()[1].String(), mqtt.Options{})
}

func TestAnonymousUsersDoNotReadEachOthersReplies(t *testing.T) {
	local, guest := dialLocalAndGuest(t)
	guest.Subscribe("attesa/reply/me", 0)
	local.Subscribe("attesa/reply/me", 0)
	local.Publish("attesa/wait", `{"message_class":"secret","reply_to":"attesa/reply/me"}`)
	local.Publish("secret", "42")
	if local.Sync() == 0 {
		t.Error("the requester got no reply")
	}
	guest.ExpectNothing()
}

func TestAnonymousUsersNeitherCancelNorResumeEachOthersWaits(t *testing.T) {
	for _, durable := range []string{"false", "true"} {
		b := testbed.Start(t, "data_dir: "+t.TempDir()+`
listeners:
  - {address: "127.0.0.1:0", anonymous_user: local}
  - {address: "127.0.0.1:0", anonymous_user: guest}
users:
  - {name: local, publish: ["*"], receive: ["*"]}
  - {name: guest, receive: [plant.public]}`)
		local := listen(b.Dial(mqtt.Options{}), "me")
		guest := listen(mqtt.Dial(t, b.Addrs()[1].String(), mqtt.Options{}), "me")
		wait := `"id":"w","durable":` + durable +
			`,"all_of":[{"message_class":"plant"},{"message_class":"plant.public"}]`
		meddle := func() {
			for _, fields := range []string{`"ack":true`, `"ack":true,"id":"w"`} {
				guest.Publish("attesa/cancel", guest.request(fields))
				expectEqual(t, "cancelled", guest.Expect("done").Cancelled, 0)
			}
			guest.wait(wait)
			guest.ExpectRejected("id_in_use")
		}
		local.wait(wait)
		local.Publish("plant/secret/a", "saffron")
		meddle()
		local.Publish("plant/public", "open")
		expectEqual(t, "the first value", local.Expect("matched").Matches[0].Value[0], "saffron")
		if durable == "true" {
			meddle()
		}
		guest.ExpectNothing()
	}
}

func TestAnotherAnonymousUserDoesNotStandInForAnAbsentParty(t *testing.T) {
	b := testbed.Start(t, `listeners:
  - {address: "127.0.0.1:0", anonymous_user: local}
  - {address: "127.0.0.1:0", anonymous_user: guest}
users:
  - {name: local, publish: ["*"], receive: ["*"]}
  - {name: guest}`)
	const join = `"barrier":"start","parties":2`
	away := mqtt.Options{ClientID: "away", Persistent: true}
	first := listen(b.Dial(away), "first")
	first.wait(join)
	first.Disconnect()
	testbed.Eventually(t, "the first party is away", func() bool {
		return b.Waiter().Inspect("local").List(t.Context(), wire.List{Limit: 1}).Waits[0].Arrived == 0
	})
	listen(mqtt.Dial(t, b.Addrs()[1].String(), mqtt.Options{}), "first")
	second := listen(b.Dial(mqtt.Options{}), "second")
	second.wait(join)
	second.ExpectNothing()
	b.Dial(away)
	second.Expect("matched")
}

func TestASharedSubscriptionGivesNoAnonymousUserAnothersReplies(t *testing.T) {
	local, guest := dialLocalAndGuest(t)
	guest.Subscribe("$share/all/attesa/reply/me", 0)
	local.Subscribe("$share/all/attesa/reply/me", 0)
	for range 4 {
		local.Publish("attesa/list", `{"reply_to":"attesa/reply/me"}`)
		guest.ExpectNothing()
		local.Expect("done")
	}
}
