package broker

// This file sends a new subscription its retained messages.

import (
	"strings"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Replay sends a new subscription its retained messages. The waiter's status is
// one only for those who ask under the prefix, so that "#" shows users' own.
func (h host) Replay(sub *session.Subscription) (slow func()) {
	r := &replay{server: h.server, sub: sub}
	prefix, topics := h.Waiter.Settings().Prefix, sub.Filter.TopicFilter()
	if status, _ := class.FromTopic(prefix.StatusTopic()); prefix.Reserves(topics) && sub.Filter.Matches(status) {
		presence := wire.Presence{
			Status:   wire.Online,
			Instance: h.instance,
			Mode:     wire.Embedded,
			Revision: wire.Revision,
		}
		r.send(&route.Message{Class: status, Payload: wire.Payload{Shared: wire.JSON(presence)}, QoS: 1})
	}
	if strings.HasPrefix(topics, "$SYS/") {
		for _, m := range h.readFigures() {
			if sub.Filter.Matches(m.Class) {
				r.send(m)
			}
		}
	}
	if !h.retained.Few(sub.Filter) {
		return r.begin
	}
	r.begin()
	return nil
}

// A replay is the retained messages that one subscription is owed.
type replay struct {
	server   *server
	sub      *session.Subscription
	deferred bool // those that would be queued in memory have been left for later
}

func (r *replay) envelope(m *route.Message) route.Envelope {
	e := r.sub.Envelope(m)
	e.Retain = true
	return e
}

func (r *replay) send(m *route.Message) {
	if to := r.sub.Subscriber; mayReceive(r.server.Waiter.Settings(), to, m.Class) {
		d := r.server.pool.Dispatch()
		d.To(&to.Outbox, m, r.envelope(m))
		d.Commit(new(link.Receipt))
	}
}

// begin queues the messages that go into the store, where they outlast a crash, and
// as many of the others as the reader has room for.
func (r *replay) begin() {
	box := &r.sub.Subscriber.Outbox
	storesAny := box.Stored() && r.sub.QoS > 0
	r.server.retained.Replay(r.sub.Filter, func(m *route.Message) bool {
		switch {
		case box.Stores(m, r.envelope(m)), !r.deferred && box.TakesReplay():
			r.send(m)
		case !r.deferred:
			r.deferred = true
			box.ReplayLater(r.rest(r.server.retained.CursorAt(r.sub.Filter, m)))
		}
		return box.Presence() != link.Gone && (storesAny || !r.deferred)
	})
}

func (r *replay) rest(cursor *route.Cursor) outbox.Replay {
	to := r.sub.Subscriber
	return func(visit func(*route.Message, route.Envelope) bool) bool {
		settings := r.server.Waiter.Settings()
		return cursor.Next(func(m *route.Message) bool {
			e := r.envelope(m)
			return to.Outbox.Stores(m, e) || !mayReceive(settings, to, m.Class) || visit(m, e)
		})
	}
}
