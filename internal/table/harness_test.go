package table

import (
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A failer is a test, a benchmark or a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A fakeWorld lets the user "guest" receive nothing under "secret".
type fakeWorld map[string]Presence

func (fakeWorld) MayReceive(user string, c class.Class) bool {
	return user != "guest" || !strings.HasPrefix(c.Topic(), "secret")
}

func (w fakeWorld) Audience(topic string) Presence { return w[topic] }

// A harness is a table with a clock, a world and a disk.
type harness struct {
	*Table
	t        failer
	now      time.Duration
	audience fakeWorld
	disk     map[wire.Key]*wire.DurableWait
	writes   []Event // on their way to disk
}

const resultTTL = time.Minute

func newHarness(t failer) *harness {
	l, audience := limits.Default(), fakeWorld{}
	return &harness{
		Table: New(audience, Settings{&l, resultTTL}), t: t, now: time.Second,
		audience: audience, disk: map[wire.Key]*wire.DurableWait{},
	}
}

func (h *harness) request(c *Client, replyTo, text string) *Request {
	h.t.Helper()
	parsed, err := wire.Parser{Prefix: wire.DefaultPrefix, Limits: h.Limits}.Wait([]byte(text))
	if err != nil {
		h.t.Fatalf("%s: %v", text, err)
	}
	parsed.ReplyTo = replyTo
	return &Request{Wait: parsed, Client: c, Payload: []byte(text)}
}

// add writes a new durable wait first, as the waiter does.
func (h *harness) add(r *Request) *wire.Error {
	w, err := h.Add(h.now, r)
	if w != nil && w.Durable() {
		h.disk[wire.Key{ReplyTo: r.ReplyTo, ID: r.ID}] = w.record()
	}
	return err
}

func (h *harness) mustAdd(r *Request) {
	if err := h.add(r); err != nil {
		h.t.Fatalf("%s: %v", r.Payload, err)
	}
}

// message makes a message of classes that are separated by commas.
func message(t failer, classes, payload string) wire.Message {
	m := wire.Message{Payload: []byte(payload)}
	for name := range strings.SplitSeq(classes, ",") {
		c, err := class.Parse(name)
		if err != nil {
			t.Fatalf("%v", err)
		}
		m.Classes = append(m.Classes, c)
	}
	return m
}

// take returns the events that need no write, and queues the others for sync.
func (h *harness) take() (events []Event) {
	for _, e := range h.Take(nil) {
		if e.Save != nil || e.Forget {
			h.writes = append(h.writes, e)
		} else {
			events = append(events, e)
		}
	}
	return events
}

func (h *harness) sync() {
	for _, e := range h.writes {
		if key := (wire.Key{ReplyTo: e.To.Topic, ID: e.Reply.ID}); e.Forget {
			delete(h.disk, key)
		} else {
			h.disk[key] = e.Save
		}
		h.Saved(e.Wait, e.Reply)
	}
	h.writes = nil
}

// crash keeps nothing but the disk.
func (h *harness) crash() {
	h.Table, h.writes = New(h.audience, h.Settings), nil
	for key, stored := range h.disk {
		h.Restore(h.request(h.NewCrowd(stored.User), key.ReplyTo, string(stored.Request)), stored)
	}
}

// requireNothingLeft ends everything, and looks for whatever stays behind.
func (h *harness) requireNothingLeft(clients ...*Client) {
	h.t.Helper()
	h.Each(func(w *Wait) { h.End(h.now, w, wire.Reply{Status: wire.Cancelled}) })
	h.Expire(h.now + h.ResultTTL)
	h.take()
	h.sync()
	if h.Size() != (Size{}) || len(h.inboxes)+h.ids.Len()+len(h.deadlines)+len(h.barriers)+len(h.disk) > 0 {
		h.t.Fatalf("left behind: %+v, %d inboxes, %d ids, %d deadlines, %d barriers, %d records",
			h.Size(), len(h.inboxes), h.ids.Len(), len(h.deadlines), len(h.barriers), len(h.disk))
	}
	for _, c := range clients {
		if *c.waits != 0 || len(c.inboxes) > 0 {
			h.t.Fatalf("a client is left with %d waits in %d inboxes", *c.waits, len(c.inboxes))
		}
	}
}
