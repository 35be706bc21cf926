package saved

import (
	"maps"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
)

// reopen applies batches to a new store, and returns what it holds at its next start.
func reopen(t *testing.T, edits ...func(*store.Batch)) store.Contents {
	t.Helper()
	dir := t.TempDir()
	session := func(edits []func(*store.Batch)) store.Contents {
		s, contents, err := store.Open(dir, store.Options{Sync: time.Hour})
		if err != nil {
			t.Fatal(err)
		}
		for _, edit := range edits {
			var b store.Batch
			edit(&b)
			s.Apply(&b)
		}
		if err := s.Close(); err != nil {
			t.Fatal(err)
		}
		return contents
	}
	session(edits)
	return session(nil)
}

const number = "\x00\x00\x00\x00\x00\x00\x01\x02"

// format is what data directories hold of example. It may gain records and fields, and never change.
var format = map[string]string{
	"s" + number: `{"user":"ops","client_id":"pump",` +
		`"bridge":true,"expiry_ns":60000000000,"left_ns":7,"sent":3,"dropped":4}`,
	"f" + number + "$share/g/a/#":      `{"qos":2,"no_local":true,"retain_as_published":true,"identifier":9}`,
	"f" + number + "b":                 `{}`,
	"i" + number + "\x03\x04":          `true`,
	"o" + number + "\x05\x06":          `70000`,
	"l" + number + number[:7] + "\x08": `{"id":"w","reply_to":"attesa/reply/r","correlation":"AP8=","max_reply":128}`,
	"w" + number: `{"user":"ops","client_id":"pump","bridge":true,` +
		`"topic":"state","payload":"b2Zm","properties":"AQE=","expiry_s":5,` +
		`"qos":1,"retain":true,"response_topic":"back","correlation":"/w==","delay_ns":1000000000,"due_ns":11}`,
}

var example = &Session{
	ID:   0x102,
	Head: &Head{User: "ops", ClientID: "pump", Bridge: true, Expiry: time.Minute, Left: 7, Sent: 3, Dropped: 4},
	Subscriptions: map[string]Subscription{
		"$share/g/a/#": {QoS: 2, NoLocal: true, RetainAsPublished: true, Identifier: 9},
		"b":            {},
	},
	Will: &Will{
		User:       "ops",
		ClientID:   "pump",
		Bridge:     true,
		Topic:      "state",
		Payload:    []byte("off"),
		Properties: []byte{1, 1},
		Expiry:     5,
		QoS:        1, Retain: true, ReplyTo: "back", Correlation: []byte{0xff}, Delay: time.Second, Due: 11,
	},
	Waits: map[uint64]Wait{
		0x108: {ID: "w", ReplyTo: "attesa/reply/r", Correlation: []byte{0, 0xff}, MaxReply: 128},
	},
	Unreleased: []uint16{0x304},
	Releasing:  map[uint16]uint64{0x506: 70000},
}

func writeExample(b *store.Batch) {
	id := example.ID
	id.SetHead(b, example.Head)
	for filter, options := range example.Subscriptions {
		id.SetSubscription(b, filter, &options)
	}
	id.SetWill(b, example.Will)
	id.SetWait(b, 0x108, new(example.Waits[0x108]))
	id.SetUnreleased(b, 0x304, true)
	id.SetReleasing(b, 0x506, new(uint64(70000)))
}

func records(texts map[string]string) map[string][]byte {
	all := map[string][]byte{}
	for key, text := range texts {
		all[key] = []byte(text)
	}
	return all
}

func TestASessionIsWrittenInTheFormat(t *testing.T) {
	got := reopen(t, writeExample).Records
	if !maps.EqualFunc(got, format, func(a []byte, b string) bool { return string(a) == b }) {
		t.Errorf("got  %q\nwant %q", got, format)
	}
}

func TestASessionIsReadFromTheFormat(t *testing.T) {
	got, err := Load(records(format))
	if err != nil || len(got) != 1 || !reflect.DeepEqual(got[0], example) {
		t.Errorf("got %+v and %v", got, err)
	}
}

func TestEveryRecordCanBeDeleted(t *testing.T) {
	left := reopen(t, writeExample, func(b *store.Batch) {
		example.ID.SetHead(b, nil)
		example.ID.SetWill(b, nil)
		example.ID.SetWait(b, 0x108, nil)
		example.DeleteParts(b)
	}).Records
	if len(left) > 0 {
		t.Errorf("%q are left", left)
	}
}

func TestSessionsAreLoadedApartAndOldestFirst(t *testing.T) {
	all, err := Load(reopen(t, func(b *store.Batch) {
		ID(1<<40).SetHead(b, &Head{ClientID: "new"})
		ID(256).SetWill(b, &Will{Topic: "alone"})
		ID(2).SetHead(b, &Head{ClientID: "old"})
	}).Records)
	want := []*Session{
		{ID: 2, Head: &Head{ClientID: "old"}},
		{ID: 256, Will: &Will{Topic: "alone"}},
		{ID: 1 << 40, Head: &Head{ClientID: "new"}},
	}
	if err != nil || !reflect.DeepEqual(all, want) {
		t.Errorf("got %+v and %v", all, err)
	}
}

func TestARecordThatMakesNoSenseIsNamed(t *testing.T) {
	for key, text := range map[string]string{
		"s\x01":               `{}`,
		"x" + number:          `{}`,
		"s" + number:          `{"client_id":`,
		"f" + number + "a":    `{"qos":"high"}`,
		"l" + number + "\x01": `{}`,
		"o" + number + "\x01": `1`,
		"i" + number:          `true`,
	} {
		if _, err := Load(records(map[string]string{key: text})); err == nil ||
			!strings.Contains(err.Error(), `"`+key[:1]+`\x0`) {
			t.Errorf("%q: %s gave %v", key, text, err)
		}
	}
}
