package session

import (
	"bytes"
	"strings"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// A will is a publish like any other, made when its connection fails.
type will struct {
	saved.Will
	byStop   bool // the service's own stop or crash ended the connection
	unstored bool // it would do nothing at the next start
}

// willOf returns the will of a CONNECT, which shares nothing with it, or nil.
func willOf(pk *packets.Packet, packet []byte, header int) *will {
	p := &pk.Connect
	if !p.WillFlag {
		return nil
	}
	w := saved.Will{
		Topic:   strings.Clone(p.WillTopic),
		Payload: bytes.Clone(p.WillPayload),
		QoS:     p.WillQos,
		Retain:  p.WillRetain,
	}
	if pk.ProtocolVersion == 5 {
		w.Properties, w.Expiry, _ = codec.WillForwarded(packet, header)
		w.ReplyTo, w.Correlation = strings.Clone(p.WillProperties.ResponseTopic),
			bytes.Clone(p.WillProperties.CorrelationData)
		w.Delay = time.Duration(p.WillProperties.WillDelayInterval) * time.Second
	}
	return &will{Will: w}
}

func (r *Registry) publishWill(from *Session, w *will) {
	if w == nil {
		return
	}
	receipt := r.host.Publish(from, &Publish{
		Topic:         w.Topic,
		Payload:       w.Payload,
		Properties:    w.Properties,
		ResponseTopic: w.ReplyTo,
		Correlation:   w.Correlation,
		Expiry:        w.Expiry, QoS: w.QoS, Retain: w.Retain, Will: true, StopWill: w.byStop,
	})
	if refusal := CodeOf(receipt.Refusal); receipt.Refusal != nil {
		r.Refused(stats.Publish, Because(refusal, "will: %s", refusal.Reason), from.Party())
	}
	if receipt.Rest != nil {
		r.pool.Flush()
		receipt.Resume()
	}
	if slow := r.wills.acknowledge(&ack{Receipt: receipt, kind: noPacket}); slow != nil {
		slow()
	}
	if !w.unstored {
		r.forgetWill(from.id)
	}
}

func (r *Registry) forgetWill(id saved.ID) {
	if r.pool.Store != nil {
		r.pool.Change(func(b *store.Batch) { id.SetWill(b, nil) })
	}
}

func (r *Registry) publishDelayedWill(from *Session, a *absence) {
	r.mu.Lock()
	var w *will
	if from.absent == a {
		w, a.will = a.will, nil
		r.setCharge(&a.willCharge, 0)
	}
	r.mu.Unlock()
	if w == nil {
		return
	}
	r.publishWill(from, w)

	// The client may have come back meanwhile, with a will whose record has just been deleted.
	r.mu.Lock()
	defer r.mu.Unlock()
	if c := from.holder; c != nil && c.will != nil {
		from.change(func(b *store.Batch) { from.id.SetWill(b, &c.will.Will) })
	}
}
