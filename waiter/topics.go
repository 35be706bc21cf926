package waiter

// This file remembers what the site sends, and answers for it.

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/inspect"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/topics"
)

// Hear notes a message among the site's topics. A broker calls it before it offers that.
func (w *Waiter) Hear(h *link.Heard) { w.topics.Hear(h) }

// HearRefusal notes that a publish was refused, which may explain why a wait hears nothing.
func (w *Waiter) HearRefusal(c class.Class) { w.topics.Refuse(c) }

// hearRequest notes a message that came through the publish topic.
func (w *Waiter) hearRequest(r *request, m *wire.Message) {
	h := link.Heard{Payload: m.Payload, At: time.Now(), User: r.client.User(), ClientID: r.client.ID(), Via: true}
	for _, h.Class = range m.Classes {
		w.topics.Hear(&h)
	}
}

func (w inspected) Topics() *topics.Log { return w.topics }

func (w inspected) Retained() link.RetainedTopics {
	retained, _ := w.broker.(link.RetainedTopics)
	return retained
}

func (w inspected) NewSite() match.Site { return w.topics.Search(w.Retained(), w.now) }

func (w *Waiter) handleTopics(r *request) link.Receipt {
	t, err := r.settings.parser().Topics(r.Payload)
	return w.look(*r, t.Envelope, err, func(_ context.Context, v *inspect.Viewer) []byte {
		return wire.JSON(v.Topics(t))
	})
}
