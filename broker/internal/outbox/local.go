package outbox

import (
	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
)

// A Message is one that a reader in this process takes from an [Output].
type Message struct {
	*route.Message
	Envelope  route.Envelope
	ID        uint16 // for [Outbox.Acknowledged] or [Outbox.SetAside], at QoS 0 too
	Duplicate bool
}

// localMessages take the place of an output's bytes.
type localMessages struct {
	messages []Message
	size     int // that they would have as packets
}

// ReadLocally makes the output one that [Output.TakeMessages] reads, with no MQTT
// in between. It comes before [Outbox.Open], and serves QoS 0 and 1.
func (w *Output) ReadLocally() { w.local = new(localMessages) }

// acknowledges reports whether the reader answers a message. One in this process answers
// all, so that what it has taken and not passed on stays in the queue.
func (w *Output) acknowledges(e route.Envelope) bool { return e.QoS > 0 || w.local != nil }

// TakeMessages returns the next messages, which are the caller's to keep.
func (w *Output) TakeMessages() []Message {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.box != nil {
		w.box.pump()
	}
	taken := *w.local
	*w.local = localMessages{}
	w.pool.Stats.BytesOut.Add(int64(taken.size))
	w.pool.Stats.PublishesOut.Add(int64(len(taken.messages)))
	return taken.messages
}

// addLocal gives the reader a message that has been kept.
func (w *Output) addLocal(m *route.Message, head *codec.Publish) {
	e := route.Envelope{QoS: head.QoS, Retain: head.Retain}
	w.local.messages = append(w.local.messages, Message{m, e, head.ID, head.Duplicate})
	w.local.size += w.Peer.PublishSize(head)
	w.link.Wake()
}
