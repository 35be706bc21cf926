package broker_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func ask[Answer wire.Roster | wire.Disconnection](t *testing.T, in inbox, op, fields string) (answer Answer) {
	t.Helper()
	in.Publish("attesa/"+op, in.request(fields))
	if payload := in.Next().Payload; !strings.Contains(payload, `"status":"done"`) ||
		json.Unmarshal([]byte(payload), &answer) != nil {
		t.Fatal(payload)
	}
	return answer
}

func (s scene) device(user, id string) mqtt.Options {
	o := s.login(user)
	o.ClientID, o.Persistent = id, true
	return o
}

func TestClientsDescribesSessionsToThoseWhoMaySeeThem(t *testing.T) {
	s := startScene(t, staff)
	away := listen(s.Dial(s.device("guest", "away")), "guest/away")
	away.Subscribe("lobby", 1)
	away.wait(`"message_class":"lobby.never"`)
	away.Disconnect()
	s.Dial(s.device("owner", "here")).Publish("lobby", "x")

	all := ask[wire.Roster](t, s.as("boss"), "clients", `"limit":10`)
	expectEqual(t, "total", all.Total, 3)
	offline, online := all.Clients[0], all.Clients[1]
	expectEqual(t, "offline", string(wire.JSON(offline)), string(wire.JSON(wire.Client{
		ID:            "away",
		User:          "guest",
		Since:         offline.Since,
		Persistent:    true,
		Subscriptions: 2,
		Queued:        1,
		Waits:         1,
		Published:     1,
		Left:          offline.Left,
	})))
	expectEqual(t, "online", fmt.Sprint(online.Connected, online.Protocol,
		strings.HasPrefix(online.Address, "127.0.0.1:")), fmt.Sprint(true, "5", true))
	for _, c := range ask[wire.Roster](t, s.as("guest"), "clients", `"limit":10`).Clients {
		expectEqual(t, "user", c.User, "guest")
	}
}

func TestPagesOfClientsShowEachOnce(t *testing.T) {
	s := startScene(t, "")
	in, seen := s.inbox("a"), map[string]int{}
	for i := range 9 {
		s.leaveSubscribed(fmt.Sprint(i))
	}
	for page := (wire.Roster{Next: "0"}); page.Next != ""; {
		page = ask[wire.Roster](t, in, "clients", fmt.Sprintf(`"limit":4,"cursor":%q`, page.Next))
		for _, c := range page.Clients {
			seen[c.ID]++
			expectEqual(t, "times shown", seen[c.ID], 1)
		}
	}
	expectEqual(t, "clients", len(seen), 10)
}

func TestDisconnectEndsAConnectionAndWithForgetItsSession(t *testing.T) {
	const codeAdministrative = 0x98
	s := startScene(t, staff)
	boss, guest := s.as("boss"), s.as("guest")
	owners, guests := s.Dial(s.device("owner", "plug")), s.Dial(s.device("guest", "plug"))

	guest.Publish("attesa/disconnect", guest.request(`"client_id":"plug","user":"owner"`))
	guest.ExpectRejected("not_authorized")
	boss.Publish("attesa/disconnect", boss.request(`"client_id":"plug"`))
	boss.ExpectRejected("bad_request")
	expectEqual(t, "an unknown id",
		ask[wire.Disconnection](t, boss, "disconnect", `"client_id":"none"`), wire.Disconnection{})

	expectEqual(t, "its own", ask[wire.Disconnection](t, guest, "disconnect", `"client_id":"plug"`),
		wire.Disconnection{Disconnected: 1})
	expectEqual(t, "DISCONNECT", guests.ExpectClosed(), codeAdministrative)
	expectEqual(t, "session present", s.Dial(s.device("guest", "plug")).SessionPresent, true)

	done := ask[wire.Disconnection](t, boss, "disconnect", `"client_id":"plug","user":"owner","forget":true`)
	expectEqual(t, "forgotten", done, wire.Disconnection{Disconnected: 1, Forgotten: 1})
	owners.ExpectClosed()
	expectEqual(t, "session present", s.Dial(s.device("owner", "plug")).SessionPresent, false)
}

func TestConnectionsAndTheirEndsAreLogged(t *testing.T) {
	s := startScene(t, staff)
	s.Dial(s.device("guest", "polite")).Disconnect()
	s.Dial(s.device("guest", "abrupt")).Close()
	s.expectLoginRefused(mqtt.Options{Version: 5, ClientID: "stranger"}, 0, codeNotAuthorized)
	for _, line := range []string{
		`connected" client=polite user=guest`,
		`left" client=polite .*DISCONNECT`,
		`left" client=abrupt .*without DISCONNECT`,
		`login" client=stranger`,
	} {
		s.Log.Await(t, line)
	}
}

func TestALogThatNobodyReadsStopsNothing(t *testing.T) {
	r, w := io.Pipe()
	b, err := broker.Start(testbed.Config(t, "log: {level: debug}"), slog.New(slog.NewTextHandler(w, nil)))
	if err != nil {
		t.Fatal(err)
	}
	defer b.Close()
	defer r.Close()
	in := listen(mqtt.Dial(t, b.Addrs()[0].String(), mqtt.Options{Version: 5}), "a")
	in.Publish("attesa/wait", `{"message_class":"a","reply_to":"attesa/reply/nobody"}`)
	in.PublishMessage(mqtt.Message{Topic: "$SYS/refused", QoS: 1})
	in.Publish("a", "whose reply nobody hears")
	in.roundTrip()
}

func TestTheSYSTopicsComeAtOnceAndThenAsTheyChange(t *testing.T) {
	s := startScene(t, "")
	c := s.dial()
	c.Subscribe("#", 0)
	c.Subscribe("$SYS/broker/version", 0)
	expectEqual(t, "version", strings.HasPrefix(c.Next().Payload, "attesa version "), true)
	c.Unsubscribe("$SYS/broker/version")

	dashboard := s.dial()
	dashboard.Subscribe("$SYS/broker/clients/connected", 0)
	first := dashboard.Next()
	expectEqual(t, "connected, and retained", fmt.Sprint(first.Payload, first.Retain), fmt.Sprint("2", true))
	s.dial()
	for dashboard.Next().Payload != "3" {
		continue
	}
}

func TestAListenersAnonymousUserHasThatUsersGrants(t *testing.T) {
	yaml := func(key string) string {
		return "listeners: [{address: '127.0.0.1:0'" + key + "}]\n" + staff +
			"  - {name: local, publish: [lobby], receive: [lobby]}\n"
	}
	eachVersionWith(t, yaml(", anonymous_user: local"), func(_ *testing.T, s scene) {
		in := s.inbox("any")
		in.wait(`"message_class":"lobby"`)
		in.Publish("lobby", "x")
		in.Expect("matched", "x")
		s.expectPublishRefused(s.dial(), mqtt.Message{Topic: "vault"}, codeNotAuthorized)
		s.expectSubscriptionRefused(in.Client, "attesa/reply/owner", codeNotAuthorized)
		s.reloadWith("listeners: [{address: '127.0.0.1:0'}]\n" + staff)
		s.expectTurnedOut(in.Client)
	})
}

func TestOnDeniedPublishDropKeepsAnOldClientConnected(t *testing.T) {
	s := scene{testbed.Start(t, staff), t, 4}
	s.expectPublishRefused(s.Dial(s.login("guest")), mqtt.Message{Topic: "vault"}, 0)
	s.Log.Await(t, "on_denied_publish")

	s.reloadWith(staff + "on_denied_publish: drop")
	owner, guest := s.as("owner"), s.Dial(s.login("guest"))
	owner.Subscribe("#", 1)
	for qos := range byte(3) {
		guest.PublishMessage(mqtt.Message{Topic: "vault", Payload: "denied", QoS: qos})
	}
	guest.Publish("lobby", "granted")
	expectEqual(t, "what arrives", owner.Next().Payload, "granted")
}
