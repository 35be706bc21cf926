package client

import (
	"context"
	"encoding/base64"
	"time"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Publication is a plain MQTT publish at QoS 1 that the waiter makes for this client, with its grants.
type Publication struct {
	Topic   string
	Payload []byte
	Retain  bool
	// Expires is how long the broker may give it to a device that is offline now.
	// Zero means the Timeout of its [Request] unless it is retained, and otherwise [Never].
	Expires time.Duration
}

// Never is the Expires of a [Publication] that outlasts its wait.
const Never = wire.Never

// MarshalJSON writes the publication as the protocol has it.
func (p Publication) MarshalJSON() ([]byte, error) {
	f, err := p.fields()
	return f.encode(), err
}

func (p Publication) fields() (fields, error) {
	if !utf8.ValidString(p.Topic) {
		return nil, reject(wire.BadRequest, "topic %.80q is not UTF-8 text", p.Topic)
	}
	f := fields{"topic": quote(p.Topic)}
	if utf8.Valid(p.Payload) {
		f["payload"] = quote(string(p.Payload))
	}
	if f["payload"] == nil || len(f["payload"]) > 64+base64.StdEncoding.EncodedLen(len(p.Payload)) {
		f["payload"] = quote(base64.StdEncoding.EncodeToString(p.Payload))
		f["encoding"] = quote("base64")
	}
	if p.Retain {
		f["retain"] = jsonTrue
	}
	if p.Expires == Never {
		f["expires"] = quote("never")
	} else if p.Expires != 0 {
		f["expires"] = quote(p.Expires.String())
	}
	return f, nil
}

// PublishPlain publishes through the waiter, unlike [Client.PublishRaw], so the message
// can expire and a refusal is an error. If one of the holds that the fences name has
// ended, it is rejected with the code "not_held". After [ErrInterrupted] it may or may
// not have been published.
func (c *Client) PublishPlain(ctx context.Context, p Publication, holding ...uint64) error {
	request, err := p.fields()
	if err != nil {
		return err
	}
	request.setHolding(holding)
	_, err = c.call(ctx, wire.OpPublish, request)
	return err
}

func (f fields) setHolding(fences []uint64) {
	if len(fences) > 0 {
		f["holding"] = wire.JSON(fences)
	}
}

// Triggered reports whether [Wait.MarkTriggered] has succeeded for this durable
// wait, in any process. It is also true of one that had its outcome at Arm.
func (w *Wait) Triggered() bool { return queue.IsClosed(w.triggered) }

// MarkTriggered records with a durable wait that whatever should cause its message
// has been done. It returns once that is stored, or the wait has an outcome.
// A [Request.Publish] needs no such record.
func (w *Wait) MarkTriggered(ctx context.Context) error {
	if !w.durable {
		return reject(wire.BadRequest, "only a durable wait can be marked as triggered")
	}
	w.mu.Lock()
	w.request["triggered"] = jsonTrue
	w.mu.Unlock()
	w.changedRequest.Raise()
	select {
	case <-w.triggered:
	case <-w.gone:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.Triggered() || w.outcome != nil {
		return nil
	}
	return w.failure
}

// noteTriggered is called with the wait's lock held.
func (w *Wait) noteTriggered() {
	if !w.Triggered() {
		close(w.triggered)
	}
}
