package outbox

import (
	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Message is one that a reader in this process takes from an [Output].
type Message struct {
	Topic   string
	Payload wire.Payload
	QoS     byte
	Retain  bool
	ID      uint16 // for [Outbox.Acknowledged], above QoS 0
}

// localMessages take the place of an output's bytes.
type localMessages struct {
	messages []Message
	size     int // that they would have as packets
}

// ReadLocally makes the output one that [Output.TakeMessages] reads, with no MQTT
// in between. It comes before [Outbox.Open], and serves QoS 0 and 1.
func (w *Output) ReadLocally() { w.local = new(localMessages) }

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
	w.local.messages = append(w.local.messages, Message{head.Topic, m.Payload, head.QoS, head.Retain, head.ID})
	w.local.size += w.Peer.PublishSize(head)
	w.link.Wake()
}
