package saved

import (
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

var door, _ = class.FromTopic("a/door")

// queued pairs messages with the bytes that data directories hold of them.
var queued = []struct {
	message      route.Message
	envelope     route.Envelope
	stored, note string
}{
	{route.Message{Class: door}, route.Envelope{}, "\x00\x00\x06\x00a/door", "\x00"},
	{
		route.Message{Class: door, Payload: wire.Payload{Shared: []byte("open")}},
		route.Envelope{QoS: 1},
		"\x00\x00\x06\x00a/dooropen",
		"\x01",
	},
	{
		route.Message{
			Class: door, Payload: wire.Payload{Before: []byte("{"), Shared: []byte("open"), After: []byte("}")},
			Properties: []byte{1, 1}, Expires: time.UnixMilli(1<<42 + 5), Reply: true,
		},
		route.Envelope{QoS: 2, Retain: true, SubscriptionIDs: []byte{0x0b, 7}},
		"\x01\x85\x80\x80\x80\x80\x80\x01\x06\x02a/door\x01\x01{open}", "\x06\x0b\x07",
	},
}

func flat(p wire.Payload) string { return string(slices.Concat(p.Before, p.Shared, p.After)) }

func TestAQueuedMessageIsWrittenInTheFormat(t *testing.T) {
	for _, c := range queued {
		m := Message(&c.message)
		if got, note := string(slices.Concat(m.Head, m.Shared, m.Tail)),
			string(Note(c.envelope)); got != c.stored || note != c.note {
			t.Errorf("got %q with the note %q, want %q and %q", got, note, c.stored, c.note)
		}
		if len(m.Shared) > 0 && &m.Shared[0] != &c.message.Payload.Shared[0] {
			t.Errorf("the value of %q was copied, so the store cannot share it", c.stored)
		}
	}
}

func TestAQueuedMessageIsReadFromTheFormat(t *testing.T) {
	for _, c := range queued {
		m, e, err := Item(store.Item{Note: []byte(c.note), Message: []byte(c.stored)})
		if err != nil {
			t.Fatal(err)
		}
		want := c.message
		if m.Class != want.Class || flat(m.Payload) != flat(want.Payload) ||
			!slices.Equal(m.Properties, want.Properties) || !m.Expires.Equal(want.Expires) || m.Reply != want.Reply {
			t.Errorf("%q gave %+v", c.stored, m)
		}
		if e.QoS != c.envelope.QoS || e.Retain != c.envelope.Retain ||
			!slices.Equal(e.SubscriptionIDs, c.envelope.SubscriptionIDs) {
			t.Errorf("%q gave %+v", c.note, e)
		}
	}
}

func TestOneNoteDoesNotChangeAnother(t *testing.T) {
	Note(route.Envelope{QoS: 1, SubscriptionIDs: []byte{0x0b, 0xff}})
	if got := Note(route.Envelope{QoS: 2}); string(got) != "\x02" {
		t.Errorf("got %q", got)
	}
}

func TestAMalformedMessageIsAnError(t *testing.T) {
	const largest = "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"
	bad := []string{
		"\x00\x00" + largest + "\x02ab",
		"\x00\x00\x02" + largest + "ab",
		"\x00\x00\x01\x00#",
		"\x00\x00\x00\x00payload",
	}
	whole := queued[2].stored
	for end := range len(whole) - len("{open}") {
		bad = append(bad, whole[:end])
	}
	for _, text := range bad {
		if m, _, err := Item(store.Item{Note: []byte{1}, Message: []byte(text)}); err == nil {
			t.Errorf("%q gave %+v", text, m)
		}
	}
	if _, _, err := Item(store.Item{Message: []byte(whole)}); err == nil {
		t.Error("a message needs no note")
	}
}

func TestARetainedMessageComesBackFromTheStore(t *testing.T) {
	m := route.Message{
		Class:      door,
		Payload:    wire.Payload{Shared: []byte("open")},
		Properties: []byte{1, 1},
		Expires:    time.Unix(1<<32, 0),
		QoS:        2,
		Retain:     true,
		StopWill:   true,
	}
	stored := reopen(t, func(b *store.Batch) { b.Retain(door.Topic(), Retained(&m)) }).Retained
	got := FromRetained(stored[0])
	if !got.Expires.Equal(m.Expires) {
		t.Errorf("it expires at %v", got.Expires)
	}
	got.Expires = m.Expires
	if want := m.Keep(); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
	if Retained(&route.Message{Class: door}) != nil {
		t.Error("an empty message does not clear its topic")
	}
}
