package waiter_test

import (
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// durably returns the fields of a durable request for the class of the same name as its id.
func durably(id string) string {
	return fmt.Sprintf(`"id":%q,"message_class":%[1]q,"durable":true,"ack":true`, id)
}

func startOn(t testing.TB, dir, yaml string) *testbed.Broker {
	t.Helper()
	return testbed.Start(t, fmt.Sprintf("data_dir: %q\n%s", dir, yaml))
}

func (s station) expectResumed(t testing.TB, want bool) {
	t.Helper()
	if r := s.Expect("armed"); r.Resumed != want {
		t.Fatalf("%s: resumed is %t", r.ID, r.Resumed)
	}
}

func TestADurableWaitNeedsADataDir(t *testing.T) {
	s := newStation(t, testbed.Start(t, "").Address, "gw")
	s.ask(durably("job"))
	if r := s.ExpectRejected("unsupported"); !strings.Contains(r.Error.Message, "data_dir") {
		t.Error(r.Error.Message)
	}
}

func TestADurableOutcomeIsKeptUntilItIsCancelled(t *testing.T) {
	b := startOn(t, t.TempDir(), "")
	s := newStation(t, b.Address, "gw")
	s.ask(durably("job"))
	s.expectResumed(t, false)
	s.Disconnect()

	s = newStation(t, b.Address, "other")
	s.Publish("job", "first")
	s.Publish("job", "second")
	s = newStation(t, b.Address, "gw")
	for range 2 {
		s.ask(durably("job"))
		s.expectText(t, `{"id":"job","status":"matched","value":["first"],"message_class":["job"],"topic":"job"}`)
	}
	s.ask(`"id":"job","message_class":"another","durable":true`)
	s.ExpectRejected("id_in_use")
	s.cancel("job")
	s.ask(durably("job"))
	s.expectResumed(t, false)
}

func TestPacketsThatFollowADurableRequestFindItArmed(t *testing.T) {
	s := newStation(t, startOn(t, t.TempDir(), "").Address, "gw")
	request := s.request("wait", durably("job"))
	request.QoS = 0
	s.Send(s.Packet(request), s.Packet(request), s.Packet(s.request("cancel", `"id":"job","ack":true`)),
		s.Packet(request), s.Packet(mqtt.Message{Topic: "job", Payload: "done"}))
	s.expectResumed(t, false)
	s.expectResumed(t, true)
	s.Expect("cancelled")
	s.Expect("done")
	s.expectResumed(t, false)
	s.Expect("matched", "done")
}

func TestOneDurableRequestFromManyClientsAtOnceIsOneWait(t *testing.T) {
	b := startOn(t, t.TempDir(), "")
	s := newStation(t, b.Address, "gw")
	var senders []*mqtt.Client
	for range 8 {
		senders = append(senders, b.Dial(mqtt.Options{}))
	}
	for round := range 20 {
		for _, c := range senders {
			c.Send(c.Packet(s.request("wait", durably(fmt.Sprint("job", round)))))
		}
		for i, c := range senders {
			s.expectResumed(t, i > 0)
			c.Await(mqtt.Puback)
		}
	}
}

func TestDurableWaitsResumeAfterARestartWithAGap(t *testing.T) {
	dir := t.TempDir()
	b := startOn(t, dir, "")
	s := newStation(t, b.Address, "gw")
	const both = `"id":"both","all_of":[{"message_class":"left"},{"message_class":"right"}],"durable":true`
	request := s.request("wait", both)
	request.Properties = mqtt.Properties{mqtt.CorrelationData: mqtt.String("token")}
	s.PublishMessage(request)
	s.Publish("left", `["<a&b>"]`)
	s.ask(durably("cancelled"))
	s.cancel("cancelled")
	s.ask(`"id":"ordinary","message_class":"right"`)
	for _, status := range []string{"armed", "cancelled"} {
		s.Expect(status)
	}
	b.Stop()
	s.expectText(t, `{"id":"ordinary","status":"interrupted"}`)

	s = newStation(t, startOn(t, dir, "limits: {max_conditions: 1}").Address, "gw") // a promise outlasts the limits
	s.Publish("left", "again")
	s.Publish("right", "2")
	const want = `{"id":"both","status":"matched","matches":[{"condition":"0",` +
		`"value":["<a&b>"],"message_class":["left"],"topic":"left"},` +
		`{"condition":"1","value":["2"],"message_class":["right"],"topic":"right"}],"gap":true}`
	if m := s.Next(); m.Payload != want || m.Properties.Text(mqtt.CorrelationData) != "token" {
		t.Errorf("got %+v", m)
	}
	s.ask(durably("cancelled"))
	s.expectResumed(t, false)
}

// stopWithWallClock makes a stopped store look as if its wall clock had been off by that much.
func stopWithWallClock(t *testing.T, dir string, off time.Duration) {
	t.Helper()
	opened := false // the stop until now is counted as it was
	s, _, err := store.Open(dir, store.Options{Wall: func() time.Time {
		if !opened {
			opened = true
			return time.Now()
		}
		return time.Now().Add(off)
	}, Log: slog.New(slog.DiscardHandler)})
	if err == nil {
		err = s.Close()
	}
	if err != nil {
		t.Fatal(err)
	}
}

func TestADeadlineThatPassedWhileStoppedIsATimeout(t *testing.T) {
	dir := t.TempDir()
	b := startOn(t, dir, "waiter: {result_ttl: 24h}")
	s := newStation(t, b.Address, "gw")
	s.ask(durably("short") + `,"timeout":"1h"`)
	s.ask(durably("long") + `,"timeout":"48h"`)
	s.ask(durably("old"))
	s.Publish("old", "")
	b.Stop()
	stopWithWallClock(t, dir, -25*time.Hour)

	s = newStation(t, startOn(t, dir, "waiter: {result_ttl: 24h}").Address, "gw")
	s.Publish("short", "too late")
	collect := func(id string) (r mqtt.Reply) {
		for s.ask(durably(id)); r.ID != id; { // the timeout may also come unasked, at any point
			r = s.Reply()
		}
		return r
	}
	if r := collect("short"); r.Status != "timeout" || !r.Gap {
		t.Errorf("a wait with no time left: %+v", r)
	}
	if r := collect("long"); !r.Resumed {
		t.Errorf("a wait with time left: %+v", r)
	}
	if r := collect("old"); r.Status != "armed" || r.Resumed {
		t.Errorf("an outcome past result_ttl: %+v", r)
	}
}

func TestAClockThatWentBackGivesAWaitNoMoreTime(t *testing.T) {
	dir := t.TempDir()
	b := startOn(t, dir, "")
	newStation(t, b.Address, "gw").ask(durably("job") + `,"timeout":"500ms"`)
	b.Stop()
	stopWithWallClock(t, dir, 365*24*time.Hour)
	s := newStation(t, startOn(t, dir, "").Address, "gw")
	s.ask(`"id":"job","message_class":"job","durable":true`)
	s.Expect("timeout")
}

func TestStoredOutcomesCountAgainstTheLimitUntilTheyExpire(t *testing.T) {
	b := startOn(t, t.TempDir(), "limits: {max_waits: 1, max_waits_per_client: 1}")
	s := newStation(t, b.Address, "gw")
	s.ask(durably("job"))
	s.Publish("job", "")
	s.ask(durably("next"))
	s.Expect("armed")
	s.Expect("matched")
	s.ExpectRejected("limit")

	b = startOn(t, t.TempDir(), "limits: {max_waits: 1, max_waits_per_client: 1}\nwaiter: {result_ttl: 10ms}")
	s = newStation(t, b.Address, "gw")
	for range 2 {
		s.ask(durably("job"))
		s.expectResumed(t, false)
		s.Publish("job", "")
		s.Expect("matched")
		testbed.Eventually(t, "the outcome expired", func() bool { return b.Waiter().Size().Kept == 0 })
	}
}

func TestARestartChecksAccessAgain(t *testing.T) {
	dir := t.TempDir()
	start := func(receive string) (*testbed.Broker, station) {
		b := startOn(t, dir, "users:\n"+stationUser("gw", `"*"`, receive))
		return b, newStation(t, b.Address, "gw")
	}
	b, s := start("vault")
	s.ask(durably("vault"))
	b.Stop()
	b, s = start("lobby")
	s.Publish("vault", "1234")
	b.Stop()
	_, s = start("vault")
	s.ask(durably("vault"))
	s.ExpectRejected("not_authorized")
}

func TestRetainedMessagesOutlastARestart(t *testing.T) {
	dir := t.TempDir()
	b := startOn(t, dir, "")
	s := newStation(t, b.Address, "gw")
	s.PublishMessage(mqtt.Message{
		Topic:      "cam/1",
		Payload:    "\xff\x00",
		QoS:        1,
		Retain:     true,
		Properties: mqtt.Properties{mqtt.ContentType: mqtt.String("image/jpeg")},
	})
	s.retain("cam/2", "soon cleared")
	s.retain("cam/2", "")
	b.Stop()

	s = newStation(t, startOn(t, dir, "").Address, "gw")
	s.Subscribe("cam/#", 1)
	if m := s.Next(); m.Payload != "\xff\x00" || !m.Retain || m.QoS != 1 ||
		m.Properties.Text(mqtt.ContentType) != "image/jpeg" {
		t.Errorf("got %+v", m)
	}
	s.ask(durably("cam") + `,"retained":true`)
	s.Expect("armed")
	s.Expect("matched", "/wA=")
}

func TestServeStopsOnAFileThatItMustNotTouch(t *testing.T) {
	damaged, locked := filepath.Dir(testbed.File(t, "attesa.db", "not a database")), t.TempDir()
	startOn(t, locked, "")
	for dir, want := range map[string]string{damaged: "is damaged", locked: "in use by another process"} {
		p := testbed.Run(t, serveCommand(t, dir))
		if p.Wait() == 0 || !strings.Contains(p.Log.String(), want) {
			t.Errorf("status %d, with %s", p.Wait(), p.Log)
		}
	}
	if text, _ := os.ReadFile(filepath.Join(damaged, "attesa.db")); string(text) != "not a database" {
		t.Errorf("the file now holds %.40q", text)
	}
}

const durablyOnline = `"id":"g","message_class":"gw/status",` +
	`"where":{".":"online"},"retained":true,"durable":true,"ack":true`

func TestACrashBringsBackNoRetainedValueThatWasReplacedBeforeArming(t *testing.T) {
	dir := t.TempDir()
	server := serveOn(t, dir)
	newStation(t, server.Address, "gw").retain("gw/status", "online")
	server.Stop()

	server = serveOn(t, dir)
	s := newStation(t, server.Address, "gw")
	s.retain("gw/status", "offline")
	s.ask(durablyOnline)
	s.expectResumed(t, false)
	server.Kill()

	s = newStation(t, serveOn(t, dir).Address, "gw")
	s.ask(durablyOnline)
	s.expectResumed(t, true)
	s.ExpectNothing()
}
