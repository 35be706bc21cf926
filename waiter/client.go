package waiter

import (
	"slices"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// clientOf returns the table's own form of a requester.
func clientOf(r link.Requester) *table.Client { return r.(*table.Client) }

// NewClient returns a connected requester. Without users, its name is empty.
// Only an MQTT client has a clientID.
func (w *Waiter) NewClient(user, clientID string) link.Requester {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.table.NewClient(user, clientID)
}

// NewSharedClient returns a requester that stands for all who use one name on a broker
// that does not tell them apart. It never leaves.
func (w *Waiter) NewSharedClient(user string) link.Requester {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.table.NewSharedClient(user)
}

// KeepLedger has l told of the ordinary waits that c arms from now on.
func (w *Waiter) KeepLedger(c link.Requester, l link.Ledger) {
	w.mu.Lock()
	defer w.mu.Unlock()
	clientOf(c).KeepLedger(l)
}

// WaitsOf counts c's pending waits, and the durable outcomes kept for it.
func (w *Waiter) WaitsOf(c link.Requester) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return clientOf(c).Waits()
}

// SetPresence says that a requester has gone offline, come back, or gone for good.
func (w *Waiter) SetPresence(c link.Requester, p link.Presence) {
	w.table.SetPresence(w.lock(), clientOf(c), p)
	w.holds.Wake()
	w.unlockAndDeliver()
}

// AudienceChanged says that a subscriber of exactly this reply topic has come or gone.
func (w *Waiter) AudienceChanged(topic string) {
	w.table.AudienceChanged(w.lock(), topic)
	w.holds.Wake()
	w.unlockAndDeliver()
}

type listener struct {
	user string
	hear func(wire.Payload, wire.Sources, wire.Reply) link.SendResult
}

// Listen makes this process a subscriber of a reply topic until stop is called.
// hear gets each reply of user's waits there, with its encoding and sources,
// which it may keep. It must neither block nor call the waiter.
func (w *Waiter) Listen(
	user, topic string, hear func(wire.Payload, wire.Sources, wire.Reply) link.SendResult,
) (stop func()) {
	l := &listener{user, hear}
	w.setListeners(topic, func(ls []*listener) []*listener { return append(ls, l) })
	return func() {
		w.setListeners(topic, func(ls []*listener) []*listener {
			return slices.DeleteFunc(ls, func(other *listener) bool { return other == l })
		})
	}
}

func (w *Waiter) setListeners(topic string, change func([]*listener) []*listener) {
	now := w.lock()
	w.sending.Lock()
	w.listeners[topic] = change(w.listeners[topic])
	if len(w.listeners[topic]) == 0 {
		delete(w.listeners, topic)
	}
	w.sending.Unlock()
	w.table.AudienceChanged(now, topic)
	w.holds.Wake()
	w.unlockAndDeliver()
	w.broker.Flush()
}
