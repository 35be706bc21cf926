package upstream_test

import (
	"os"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

func TestTheShippedFilesKeepUsersApart(t *testing.T) {
	m := peers.StartMosquitto(t)
	cfg := load(t, m.File("attesa.yaml"))
	s := start(t, cfg)
	equal(t, "warns of being open", strings.Contains(s.log.String(), "no users"), false)
	as := func(t *testing.T, user string) *peer { return join(t, m.Address, "attesa", user) }

	t.Run("nobody reads beyond its grants", func(t *testing.T) {
		one, two := as(t, "line1"), as(t, "line2")
		one.ask("wait", `"message_class":"plant.line2"`)
		one.ExpectRejected("not_authorized")
		one.Subscribe("#", 1) // which Mosquitto grants, and then filters
		equal(t, "topic", one.Next().Topic, "attesa/status")
		one.arm(`"retained":true,"message_class":"plant"`)
		two.arm(`"message_class":"plant"`)
		two.retain("plant/line2/secret", "secret")
		two.Expect("matched", "secret")
		one.ask("wait", `"retained":true,"message_class":"plant","timeout":0.2`)
		one.Expect("timeout")
		one.Unsubscribe("#")
		one.Publish("plant/line1/own", "own")
		one.Expect("matched", "own")
	})
	t.Run("nobody publishes beyond its grants", func(t *testing.T) {
		one := as(t, "line1")
		one.ask("publish", `"message_class":["plant.line1","plant.line2"]`)
		one.ExpectRejected("not_authorized")
	})
	t.Run("only an admin cancels another's wait", func(t *testing.T) {
		one := as(t, "line1")
		two := as(t, "line2")
		operator := as(t, "operator")
		two.arm(`"id":"w","message_class":"plant.line2"`)
		for _, topic := range []string{
			"attesa/cancel", "attesa/cancel/line1", "attesa/cancel/line2", "attesa/cancel/operator", two.replyTo,
		} {
			one.Publish(topic, `{"id":"w","reply_to":"`+two.replyTo+`"}`)
		}
		one.ask("cancel", `"id":"w","target":%q`, two.replyTo)
		one.ExpectRejected("not_authorized")
		two.ask("wait", `"id":"w","ack":true,"message_class":"plant.line2"`)
		equal(t, "still there", two.Expect("armed").Resumed, true)
		operator.ask("cancel", `"id":"w","target":%q`, two.replyTo)
		two.Expect("cancelled")
	})
	t.Run("a request needs a listed user", func(t *testing.T) {
		operator := as(t, "operator")
		operator.Subscribe("attesa/errors", 1)
		as(t, "stranger").ask("wait", `"message_class":"plant"`)
		equal(t, "reason", operator.ExpectRejected("not_authorized").Error.Message,
			`user "stranger" is not listed in users`)
		as(t, "attesa").Publish("attesa/wait", `{"message_class":"plant","reply_to":"`+operator.replyTo+`"}`)
		equal(t, "reason", operator.ExpectRejected("not_authorized").Error.Message,
			"with users, send this request to attesa/wait/<user>")
	})
	t.Run("a reload ends the waits of a user who is gone", func(t *testing.T) {
		one := as(t, "line1")
		one.arm(`"message_class":"plant.line1"`)
		next := *cfg
		next.Users = cfg.Users[1:]
		s.Reload(&next)
		one.ExpectRejected("not_authorized")
	})
}

func TestWhatAUserMayNotReceiveBringsItToNoLimit(t *testing.T) {
	m := peers.StartMosquitto(t)
	cfg := load(t, m.File("attesa.yaml"))
	cfg.Limits.MaxPacketSize, cfg.Limits.MaxRetained = 64<<10, 1
	start(t, cfg)
	as := func(t *testing.T, user string) *peer { return join(t, m.Address, "attesa", user) }
	large := strings.Repeat("x", 100<<10)

	t.Run("a live message that is too large", func(t *testing.T) {
		one, two := as(t, "line1"), as(t, "line2")
		one.arm(`"message_class":"plant"`)
		two.arm(`"message_class":"plant"`)
		one.Publish("plant/line1/cam", large)
		one.ExpectRejected("limit")
		two.Publish("plant/line2", "own")
		two.Expect("matched", "own")
	})
	for name, payload := range map[string]string{
		"stored ones that are too large": large,
		"too many stored ones":           "small",
	} {
		t.Run(name, func(t *testing.T) {
			one, two := as(t, "line1"), as(t, "line2")
			one.retain("plant/line1/a", payload)
			one.retain("plant/line1/b", payload)
			two.retain("plant/line2", "own")
			one.ask("wait", `"retained":true,"message_class":"plant.*.*"`)
			one.ExpectRejected("limit")
			two.ask("wait", `"retained":true,"message_class":"plant"`)
			two.Expect("matched", "own")
		})
	}
}

func TestEachUserHasItsOwnShareOfTheSubscriptions(t *testing.T) {
	m := peers.StartMosquitto(t)
	cfg := load(t, m.File("attesa.yaml"))
	cfg.Limits.MaxSubscriptionsPerClient, cfg.Limits.MaxSubscriptions = 2, 4
	start(t, cfg)
	one := join(t, m.Address, "attesa", "line1")
	two := join(t, m.Address, "attesa", "line2")
	operator := join(t, m.Address, "attesa", "operator")
	refused := func(p *peer, filter, limit string) {
		t.Helper()
		p.ask("wait", `"ack":true,"message_class":%q`, filter)
		equal(t, "names "+limit, strings.Contains(p.ExpectRejected("limit").Error.Message, limit+" "), true)
	}
	one.arm(`"id":"a","message_class":"plant.line1.a"`)
	one.arm(`"id":"b","message_class":"plant.line1.b"`)
	one.arm(`"id":"b again","message_class":"plant.line1.b"`)
	refused(one, "plant.line1.c", "limits.max_subscriptions_per_client")
	operator.arm(`"message_class":"plant"`)
	two.arm(`"message_class":"plant.line2.a"`)
	refused(two, "plant.line2.b", "limits.max_subscriptions")
	two.arm(`"message_class":"plant"`) // which adds nothing to the total

	one.cancel("b")
	refused(one, "plant.line1.c", "limits.max_subscriptions_per_client")
	one.cancel("b again")
	one.arm(`"message_class":"plant.line1.c"`)
}

func TestAWaiterThatCannotHearRequestsNeverSaysOnline(t *testing.T) {
	t.Parallel()
	m := peers.StartMosquitto(t)
	acl, err := os.ReadFile(m.File("acl"))
	check(t, err)
	deaf := strings.Replace(string(acl), "topic readwrite attesa/#",
		"topic readwrite attesa/#\ntopic deny attesa/wait/#", 1)
	check(t, os.WriteFile(m.File("acl"), []byte(deaf), 0o644))
	m.Kill()
	m.Start(t)
	cfg := load(t, m.File("attesa.yaml"))
	cfg.Limits.StallTimeout = time.Second
	s := launch(t, cfg)
	s.log.Await(t, "cannot go online.*loop-back message did not come back")
	equal(t, "online", strings.Contains(s.log.String(), "msg=online"), false)
}

func TestARefusedLoginIsNamed(t *testing.T) {
	m := peers.StartMosquitto(t)
	cfg := load(t, m.File("attesa.yaml"))
	cfg.Upstream.Password = "wrong"
	launch(t, cfg).log.Await(t, "refused the login")
}
