package waiter_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// device connects with a stored session that takes all commands.
func device(t *testing.T, address string, version byte) *mqtt.Client {
	t.Helper()
	c := mqtt.Dial(t, address, mqtt.Options{Version: version, ClientID: "device", Persistent: true, ManualAck: true})
	if !c.SessionPresent {
		c.Subscribe("cmnd/#", 1)
	}
	return c
}

func command(payload, more string) string {
	return fmt.Sprintf(`"publish":{"topic":"cmnd/fill","payload":%q%s}`, payload, more)
}

// expectCommands requires that a subscriber has been sent just these.
func expectCommands(t *testing.T, from station, to *mqtt.Client, payloads ...string) {
	t.Helper()
	to.Sync() // mochi sends a returning session its queue after CONNACK, and a new message could overtake that
	from.Publish("cmnd/end", "end")
	for _, want := range append(payloads, "end") {
		m := to.Next()
		same(t, "command", m.Payload, want)
		to.Ack(m)
	}
}

// onEachEmbedded runs a test on the embedded broker and on the hook.
func onEachEmbedded(t *testing.T, test func(t *testing.T, address string)) {
	t.Parallel()
	t.Run("memory", func(t *testing.T) { test(t, testbed.Start(t, "").Address) })
	t.Run("stored", func(t *testing.T) { test(t, startOn(t, t.TempDir(), "").Address) })
	t.Run("hook", func(t *testing.T) { test(t, testbed.StartMochi(t, "").Address) })
}

func TestAWaitPublishesOnceAndEveryoneButItselfGetsThat(t *testing.T) {
	onEachEmbedded(t, func(t *testing.T, address string) {
		s := newStation(t, address, "gw")
		other := newStation(t, address, "other")
		d := device(t, address, 4)
		other.ask(`"message_class":"cmnd"`)
		s.ask(`"id":"a","message_class":"cmnd","publish":[{"topic":"cmnd/1","payload":"O\u004e"},` +
			`{"topic":"cmnd/2","payload":{"job": 42}},{"topic":"cmnd/3","payload":"AP8=","encoding":"base64"},` +
			`{"topic":"cmnd/4","payload":null},{"topic":"cmnd/5","payload":""}]`)
		other.Expect("matched", "ON")
		s.ask(`"id":"a","message_class":"cmnd",` + command("again", ""))
		for _, want := range []string{"ON", `{"job": 42}`, "\x00\xff", "null", ""} {
			same(t, "payload", d.Next().Payload, want)
		}
		expectCommands(t, other, d)
		s.Expect("matched", "end")
	})
}

func TestAWaitSeesTheRetainedMessageFromBeforeItsOwn(t *testing.T) {
	onEachEmbedded(t, func(t *testing.T, address string) {
		s := newStation(t, address, "gw")
		s.ask(`"message_class":"cmnd/fill","retained":true,"timeout":"20ms",` + command("first", `,"retain":true`))
		s.Expect("timeout")
		s.ask(`"message_class":"cmnd/fill","retained":true,` + command("second", `,"retain":true`))
		s.Expect("matched", "first")
		s.ask(`"message_class":"cmnd/fill","retained":true`)
		s.Expect("matched", "second")
	})
}

func TestALateDeviceIsNotGivenACommandThatHasExpired(t *testing.T) {
	onEachEmbedded(t, func(t *testing.T, address string) {
		for _, version := range mqtt.Versions {
			s, d := newStation(t, address, "gw"), device(t, address, version)
			s.ask(`"message_class":"stat","timeout":"1ms",` + command("for ever", `,"expires":"never"`))
			s.Expect("timeout")
			s.ask(`"message_class":"stat","timeout":"150ms",` + command("into a dead connection", ""))
			d.Next()
			d.Disconnect()
			s.Publish("attesa/publish", `{"topic":"cmnd/fill","payload":"soon","expires":"1ms"}`)
			s.Publish("attesa/publish", `{"topic":"cmnd/fill","payload":"in time","expires":"1h"}`)
			s.ask(`"message_class":"stat","timeout":"150ms",` + command("while away", ""))
			s.Expect("timeout")
			s.Expect("timeout")

			d = device(t, address, version)
			got := map[string]bool{} // mochi sends them again in any order
			for range 2 {
				m := d.Next()
				got[m.Payload] = true
				d.Ack(m)
			}
			same(t, "commands", fmt.Sprint(got), "map[for ever:true in time:true]")
			expectCommands(t, s, d)
			d.Sync()
			d.Disconnect()
		}
	})
}

func TestARequestThatIsRefusedNeitherArmsNorPublishes(t *testing.T) {
	t.Parallel()
	b := startOn(t, t.TempDir(), "limits: {max_retained: 1, max_waits_per_client: 1, max_request_size: 1KiB}\nusers:\n"+
		stationUser("gw", "cmnd", "stat, cmnd"))
	s := newStation(t, b.Address, "gw")
	d := mqtt.Dial(t, b.Address, mqtt.Options{ClientID: "device", Username: "gw", Password: "gw", ManualAck: true})
	d.Subscribe("cmnd/#", 1)
	const fine = `{"topic":"cmnd/1","payload":"1","retain":true}`
	for second, code := range map[string]string{
		`{"topic":"stat","payload":"1"}`:                       "not_authorized",
		`{"topic":"cmnd/2","payload":"1","retain":true}`:       "limit",
		`{"topic":"cmnd/+","payload":"1"}`:                     "bad_request",
		`{"topic":"attesa/wait","payload":"1"}`:                "bad_request",
		`{"topic":"$SYS/x","payload":"1"}`:                     "bad_request",
		`{"topic":"cmnd/2"}`:                                   "bad_request",
		`{"payload":"1"}`:                                      "bad_request",
		`{"topic":"cmnd/2","payload":"?","encoding":"base64"}`: "bad_request",
		`{"topic":"cmnd/2","payload":"1","expires":0}`:         "bad_request",
		`{"topic":"cmnd/2","payload":"1","expiry":"1m"}`:       "bad_request",
		`"cmnd/2"`: "bad_request",
	} {
		for _, durable := range []bool{false, true} {
			s.ask(fmt.Sprintf(`"id":"a","durable":%t,"message_class":"stat","publish":[%s,%s]`, durable, fine, second))
			s.ExpectRejected(code)
		}
	}
	s.ask(`"id":"a","durable":true,"message_class":"cmnd","retained":true,"publish":` + fine)
	s.ExpectRejected("bad_request")
	s.ask(`"message_class":"stat","holding":7,"publish":` + fine)
	s.ExpectRejected("not_held")

	large := strings.Repeat("x", 4096)
	s.ask(`"id":"a","durable":true,"message_class":"stat",` + command(large, ""))
	s.ask(`"message_class":"stat",` + command("one wait too many", ""))
	s.ExpectRejected("limit")
	expectCommands(t, s, d, large)
}

func TestADurableWaitPublishesOnceThroughARestartAndItsCommandStillExpires(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	server := serveOn(t, dir)
	s, d := newStation(t, server.Address, "gw"), device(t, server.Address, 4)
	short := `"id":"short","durable":true,"message_class":"never","timeout":"300ms",` + command("short", "")
	long := `"id":"long","durable":true,"message_class":"stat",` + command("long", "")
	s.ask(long)
	s.ask(short)
	d.Next()
	server.Kill()

	server = serveOn(t, dir)
	s = newStation(t, server.Address, "gw")
	s.ask(short)
	s.Expect("timeout")
	s.ask(long)
	s.Publish("stat", "done")
	s.ask(long)
	expectCommands(t, s, device(t, server.Address, 4), "long")
}

func TestOnlyWhatWasPublishedUnderALeaseThatRanOutIsDropped(t *testing.T) {
	t.Parallel()
	publish := func(t *testing.T, address string) {
		s := newStation(t, address, "gw")
		device(t, address, 4).Disconnect()
		released, held := s.take(`"lock":"a"`), s.take(`"lock":"b","lease":"1h"`)
		s.create(`"queue":"q","message_class":"order"`)
		s.Publish("order", "1")
		lapsing := s.take(`"queue":"q","worker":"w","lease":"1h"`)
		send := func(fields string, fences ...int64) string {
			list := strings.ReplaceAll(fmt.Sprint(fences), " ", ",")
			s.PublishMessage(s.request("publish", fields+`,"holding":`+list))
			r := s.Reply()
			return r.Status + r.Error.Code
		}
		plain := `"topic":"cmnd/press","payload":`
		same(t, "released", send(plain+`"kept"`, released.Fence, held.Fence), "published")
		same(t, "plain", send(plain+`"late"`, held.Fence, lapsing.Fence), "published")
		same(t, "class", send(`"message_class":"cmnd.press"`, lapsing.Fence), "published")
		s.ask(fmt.Sprintf(`"message_class":"stat","holding":%d,`, lapsing.Fence) + command("late", ""))
		s.use("release", released)
		s.take(`"queue":"q","worker":"w"`) // which ends the earlier hold, as its lease would
		for _, fields := range []string{plain + `"refused"`, `"message_class":"cmnd.press"`} {
			same(t, "after a lapse", send(fields, held.Fence, lapsing.Fence), "rejectednot_held")
			same(t, "after a release", send(fields, released.Fence), "rejectednot_held")
		}
	}
	expectKept := func(t *testing.T, address string) {
		expectCommands(t, newStation(t, address, "gw"), device(t, address, 4), "kept")
	}
	t.Run("running", func(t *testing.T) {
		b := startOn(t, t.TempDir(), "")
		publish(t, b.Address)
		expectKept(t, b.Address)
	})
	t.Run("killed", func(t *testing.T) {
		dir := t.TempDir()
		server := serveOn(t, dir)
		publish(t, server.Address)
		server.Kill()
		expectKept(t, serveOn(t, dir).Address)
	})
	t.Run("hook", func(t *testing.T) {
		m := testbed.StartMochi(t, fmt.Sprintf("data_dir: %q", t.TempDir()))
		publish(t, m.Address)
		m.Log.Await(t, `(?s)(lease has run out.*){3}`)
		expectKept(t, m.Address)
	})
}
