package mosquittodb_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/broker/mosquittodb"
	"github.com/attesa-mqtt/attesa/config/mosquitto"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

var keep = flag.String("keep", "", "copy what the installed Mosquitto saves to this file, as for testdata")

const (
	password   = "secret"
	inFlightID = 4 // Mosquitto's for the exact client's last message
	inboundID  = 77
	largest    = 1<<32 - 1
)

var properties = mqtt.Properties{
	mqtt.ContentType:   mqtt.String("text/plain"),
	mqtt.UserProperty:  append(mqtt.String("k"), mqtt.String("v")...),
	mqtt.MessageExpiry: mqtt.Uint32(largest / 2),
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// conf is a site with passwords, anonymous clients, and a bridge.
func conf(passwords, dir, listener, far string) string {
	return fmt.Sprintf("user root\nset_tcp_nodelay true\npersistence true\npersistence_location %s/\n"+
		"allow_anonymous true\npassword_file %s\nlistener %s 127.0.0.1\n"+
		"connection cloud\naddress %s\nremote_clientid milan\nnotifications false\ntopic up/# out 1 \"\" milan/\n",
		dir, passwords, listener, far)
}

var (
	hmi = mqtt.Options{
		Version:    5,
		ClientID:   "hmi",
		Username:   "ann",
		Password:   password,
		Persistent: true,
		Properties: forever,
	}
	plug    = mqtt.Options{ClientID: "plug", Persistent: true}
	exact   = mqtt.Options{ClientID: "exact", Persistent: true, ManualAck: true}
	meter   = mqtt.Options{ClientID: "meter", Persistent: true}
	forever = mqtt.Properties{mqtt.SessionExpiry: mqtt.Uint32(largest)}
)

func ack(kind, flags byte, id uint16) mqtt.Packet {
	return mqtt.Packet{Type: kind, Flags: flags, Body: mqtt.Uint16(id)}
}

// saveScene leaves something of every kind in a real Mosquitto, and returns the file that it saves.
func saveScene(t *testing.T) string {
	passwords := testbed.File(t, "passwords", "ann:"+password+"\n")
	check(t, exec.Command(testbed.Program(t, "mosquitto_passwd"), "-U", passwords).Run())
	closed := testbed.NewRelay(t, testbed.Start(t, "").Address)
	closed.Down()
	m, _ := peers.StartMosquittoFrom(t,
		map[string]string{"mosquitto.conf": conf(passwords, "{dir}", "{port1}", closed.Address)})

	c := mqtt.Dial(t, m.Address, hmi)
	c.SubscribeWith("cmd/#", 1|0x04, mqtt.Properties{mqtt.SubscriptionID: {7}})
	c.Subscribe("bill", 2)
	c.Disconnect()
	c = mqtt.Dial(t, m.Address, plug)
	c.Subscribe("cmd/+", 2)
	c.Disconnect()
	slow := mqtt.Dial(t, m.Address, exact)
	slow.Subscribe("job", 2)

	publisher := mqtt.Dial(t, m.Address, mqtt.Options{Version: 5})
	for _, message := range []mqtt.Message{
		{Topic: "state/door", Payload: "shut", QoS: 2, Retain: true, Properties: properties},
		{Topic: "attesa/status", Payload: "of a waiter beside Mosquitto", QoS: 1, Retain: true},
		{Topic: "cmd/a", Payload: "first", QoS: 1, Properties: properties},
		{Topic: "cmd/b", Payload: "second", QoS: 2},
		{Topic: "up/alarm", Payload: "unsent", QoS: 1},
		{Topic: "job", Payload: "done", QoS: 1},
		{Topic: "job", Payload: "received", QoS: 2},
		{Topic: "job", Payload: "unacknowledged", QoS: 1},
		{Topic: "job", Payload: "in flight", QoS: 2},
	} {
		publisher.PublishMessage(message)
	}
	done, received := slow.Next(), slow.Next()
	slow.Next()
	expect(t, "Mosquitto's packet id", slow.Next().ID, inFlightID)
	slow.Ack(done)
	slow.Ack(received)
	slow.Await(mqtt.Pubrel)

	c = mqtt.Dial(t, m.Address, meter)
	c.Send(c.Packet(mqtt.Message{Topic: "bill", Payload: "unreleased", QoS: 2, ID: inboundID}))
	c.Await(mqtt.Pubrec)
	m.Stop()
	return m.File("mosquitto.db")
}

// importFile returns the YAML for the scene's site, with db in its data_dir.
func importFile(t *testing.T, db []byte, far, dataDir string) (string, mosquittodb.Summary, error) {
	t.Helper()
	dir := filepath.Dir(testbed.File(t, "mosquitto.db", string(db)))
	passwords := testbed.File(t, "passwords", "ann:"+testbed.Hash(password))
	result, err := mosquitto.Import(testbed.File(t, "mosquitto.conf", conf(passwords, dir, "1", far)), dataDir)
	check(t, err)
	summary, err := mosquittodb.Import(result.Persistence, dataDir)
	return strings.Replace(result.YAML, `127.0.0.1:1"`, `127.0.0.1:0"`, 1), summary, err
}

func read(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	check(t, err)
	return content
}

func TestClientsGoOnWhereMosquittoLeftThem(t *testing.T) {
	for _, version := range []string{"2.0.11", "2.0.20"} {
		t.Run(version, func(t *testing.T) { expectScene(t, read(t, "testdata/"+version+".db")) })
	}
	t.Run("installed", func(t *testing.T) {
		db := read(t, saveScene(t))
		if *keep != "" {
			check(t, os.WriteFile(*keep, db, 0o600))
		}
		expectScene(t, db)
	})
}

func expectScene(t *testing.T, db []byte) {
	cloud := testbed.Start(t, "")
	office := mqtt.Dial(t, cloud.Address, mqtt.Options{})
	office.Subscribe("milan/#", 1)
	yaml, summary, err := importFile(t, db, cloud.Address, t.TempDir())
	check(t, err)
	want := `1 4 4 8 [left out retained messages on the service's own topics: "attesa/status"]`
	if bytes.Contains(db, []byte("exactann")) { // as Mosquitto before 2.0.16 saves that client
		want = `1 5 5 10 [left out retained messages on the service's own topics: "attesa/status" the file does not`
	}
	got := fmt.Sprint(summary.Retained, summary.Sessions, summary.Subscriptions, summary.Queued, summary.Notes)
	if !strings.HasPrefix(got, want) {
		t.Errorf("the summary is %s, want %s", got, want)
	}
	b := testbed.Start(t, yaml)
	resume := func(o mqtt.Options) *mqtt.Client {
		c := mqtt.Dial(t, b.Address, o)
		if !c.SessionPresent {
			t.Fatal(o.ClientID, "has no session")
		}
		return c
	}
	expectNext := func(c *mqtt.Client, want string) mqtt.Message {
		t.Helper()
		m := c.Next()
		expect(t, "the next message", fmt.Sprint(m.Topic, " ", m.Payload, " ", m.QoS), want)
		return m
	}
	expectProperties := func(m mqtt.Message) {
		t.Helper()
		expect(t, "the content type", m.Properties.Text(mqtt.ContentType), "text/plain")
		expect(t, "the user property", string(m.Properties[mqtt.UserProperty]), string(properties[mqtt.UserProperty]))
		expect(t, "it expires", m.Properties[mqtt.MessageExpiry] != nil, true)
	}

	expectNext(office, "milan/up/alarm unsent 1")
	newcomer := mqtt.Dial(t, b.Address, mqtt.Options{Version: 5})
	newcomer.Subscribe("state/#", 2)
	expectProperties(expectNext(newcomer, "state/door shut 2"))
	newcomer.Publish("cmd/c", "after the switch")

	c := resume(meter)
	c.Send(c.Packet(mqtt.Message{Topic: "bill", Payload: "unreleased", QoS: 2, ID: inboundID, Dup: true}))
	c.Await(mqtt.Pubrec)
	c.Send(ack(mqtt.Pubrel, 2, inboundID))
	c.Await(mqtt.Pubcomp)

	c = resume(plug)
	expectNext(c, "cmd/a first 1")
	expectNext(c, "cmd/b second 2")
	expectNext(c, "cmd/c after the switch 1")

	c = resume(hmi)
	first := expectNext(c, "cmd/a first 1")
	expectProperties(first)
	expect(t, "the subscription's id", string(first.Properties[mqtt.SubscriptionID]), "\x07")
	expectNext(c, "cmd/b second 1")
	expectNext(c, "bill unreleased 2")
	expectNext(c, "cmd/c after the switch 1")
	c.Publish("cmd/own", "which No Local keeps from it")
	c.ExpectNothing()

	c = resume(exact)
	release, err := c.TryRead()
	check(t, err)
	expect(t, "the first packet", string(release.Bytes()), string(ack(mqtt.Pubrel, 2, inFlightID-2).Bytes()))
	for i, want := range []string{"job unacknowledged 1", "job in flight 2"} {
		m := expectNext(c, want)
		expect(t, "its id, and DUP", fmt.Sprint(m.ID, m.Dup), fmt.Sprint(inFlightID-1+i, true))
	}
	c.ExpectNothing()
}

func TestADirectoryWithDataIsLeftAlone(t *testing.T) {
	db, dir := read(t, "testdata/2.0.20.db"), t.TempDir()
	_, _, err := importFile(t, db, "far.example", dir)
	check(t, err)
	_, _, err = importFile(t, db, "far.example", dir)
	expect(t, "a second import is refused", strings.Contains(fmt.Sprint(err), "already holds data"), true)
}

func TestAFileThatCannotBeReadIsNamedAndWritesNothing(t *testing.T) {
	db := read(t, "testdata/2.0.20.db")
	const versionAt = 22
	for want, file := range map[string][]byte{
		"cut short":            db[:len(db)-3],
		"not a mosquitto.db":   []byte("SQLite format 3\x00"),
		"it has format 4, and": append(bytes.Clone(db[:versionAt]), 4),
	} {
		dir := filepath.Join(t.TempDir(), "data")
		_, _, err := importFile(t, file, "far.example", dir)
		if _, missing := os.Stat(dir); !strings.Contains(fmt.Sprint(err), want) || missing == nil {
			t.Errorf("got %v, want %s and no directory", err, want)
		}
	}
}

func TestAFileOfARunningMosquittoIsSaidToBeOne(t *testing.T) {
	db := read(t, "testdata/2.0.20.db")
	const cleanStopAt = 23 + 8 + 8
	db[cleanStopAt] = 0
	_, summary, err := importFile(t, db, "far.example", t.TempDir())
	check(t, err)
	expect(t, "the note", strings.Contains(summary.Notes[0], "still running"), true)
}

func TestPacketIDsInFlightSurviveWhereTheyGoRound(t *testing.T) {
	const ofExact = "\x00\x05" // the length of its client id, which follows the packet id
	db := strings.NewReplacer(
		"\x00\x03"+ofExact+"\x01\x03", "\xff\xff"+ofExact+"\x01\x03",
		"\x00\x04"+ofExact+"\x02\x05", "\x00\x01"+ofExact+"\x02\x05",
	).Replace(string(read(t, "testdata/2.0.20.db")))
	yaml, _, err := importFile(t, []byte(db), testbed.Start(t, "").Address, t.TempDir())
	check(t, err)
	c := mqtt.Dial(t, testbed.Start(t, yaml).Address, exact)
	expect(t, "the ids", fmt.Sprint(c.Next().ID, c.Next().ID), "65535 1")
	c.ExpectNothing()
}
