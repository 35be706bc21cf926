package table

import (
	"maps"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// A failer is a test, a benchmark or a property.
type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

// A fakeWorld has an audience for each reply topic, and hides a tree from some users.
type fakeWorld struct {
	audience map[string]link.Presence
	hidden   map[string]hiddenTree
}

type hiddenTree string

func (tree hiddenTree) MayReceive(c class.Class) bool {
	return tree == "" || !strings.HasPrefix(c.Topic(), string(tree))
}

func (tree hiddenTree) MayWait(f class.Filter) bool {
	return tree == "" || !strings.HasPrefix(f.TopicFilter(), string(tree))
}

func (w fakeWorld) Grants(user, _ string) match.Grants { return w.hidden[user] }

func (w fakeWorld) ReceivesAll(user string, _ class.Filter) bool { return w.hidden[user] == "" }

func (w fakeWorld) Audience(topic, _ string) link.Presence { return w.audience[topic] }

// A harness is a table with a clock, a world and a disk.
type harness struct {
	*Table
	t   failer
	now time.Duration
	fakeWorld
	disk     map[wire.Key]*wire.DurableWait
	writes   []Event // on their way to disk
	restored []*Client
}

const resultTTL = time.Minute

func newHarness(t failer) *harness {
	l, world := limits.Default(), fakeWorld{map[string]link.Presence{}, map[string]hiddenTree{"guest": "secret"}}
	return &harness{
		Table: New(world, Settings{&l, resultTTL}), t: t, now: time.Second,
		fakeWorld: world, disk: map[wire.Key]*wire.DurableWait{},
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
	m := wire.Message{Payload: []byte(payload), Plain: !strings.Contains(classes, ",")}
	for name := range strings.SplitSeq(classes, ",") {
		c, err := class.Parse(name)
		if err != nil {
			t.Fatalf("%v", err)
		}
		m.Classes = append(m.Classes, c)
	}
	return m
}

func (h *harness) publish(now time.Duration, m wire.Message) (took int) {
	took, _ = h.Offer(now, &m)
	return took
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
	h.Table = New(h.fakeWorld, h.Settings)
	h.writes = nil
	h.restored = nil
	for key, stored := range h.disk {
		h.restored = append(h.restored, h.NewSharedClient(stored.User))
		h.Restore(h.now, h.request(h.restored[len(h.restored)-1], key.ReplyTo, string(stored.Request)), stored)
	}
}

// requireNothingLeft ends everything, and looks for whatever stays behind.
func (h *harness) requireNothingLeft(clients ...*Client) {
	h.t.Helper()
	h.Each(func(w *Wait) { h.End(h.now, w, wire.Reply{Status: wire.Cancelled}) })
	h.Expire(h.now + h.ResultTTL)
	h.take()
	h.sync()
	for _, c := range append(clients, h.restored...) {
		h.SetPresence(h.now, c, link.Gone)
		if *c.waits != 0 || c.own != 0 || c.shares != nil {
			h.t.Fatalf("a client is left with %d waits, and the share %v", *c.waits, c.shares)
		}
	}
	left := map[string]int{
		"reply groups": len(h.replyGroups), "alarms": len(h.alarms), "barriers": len(h.barriers) + len(h.members),
		"records":      len(h.disk),
		"sample bytes": int(h.samples.bytes),
		"held clocks":  len(h.heldClocks),
		"deferring":    h.deferring,
	}
	maps.DeleteFunc(left, func(_ string, n int) bool { return n == 0 })
	if h.Size() != (stats.Size{}) || len(left) > 0 {
		h.t.Fatalf("left behind: %+v and %v", h.Size(), left)
	}
}
