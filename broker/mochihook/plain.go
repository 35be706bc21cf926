package mochihook

// This file publishes the plain messages of a request, and takes their copies back
// from mochi's sessions once they have expired or their sender's lease has run out.

import (
	"encoding/json"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A guard says until when a copy may be sent. It is the end of its publisher's
// client id, which is all that mochi keeps with a copy and does not send.
type guard struct {
	Expires time.Time    `json:"expires,omitzero"`
	Holding []wire.Fence `json:"holding,omitempty"`
}

const guardPrefix = "attesa-guard:"

func guardOf(pk *packets.Packet) (g guard, ok bool) {
	text, ok := strings.CutPrefix(pk.Origin, guardPrefix)
	return g, ok && json.Unmarshal([]byte(text), &g) == nil
}

func (g *guard) expired() bool { return !g.Expires.IsZero() && time.Until(g.Expires) <= 0 }

// publisher returns the client that publishes what g guards. g may be nil.
func (h *host) publisher(g *guard) *mqtt.Client {
	if g == nil {
		return h.self
	}
	cl := h.server.NewClient(nil, mqtt.LocalListener, guardPrefix+string(wire.JSON(g)), true)
	cl.Properties.ProtocolVersion = 5
	return cl
}

// isOwn reports whether cl publishes what the waiter has seen already.
func (h *host) isOwn(cl *mqtt.Client) bool {
	return cl == h.self || cl.Net.Inline && strings.HasPrefix(cl.ID, guardPrefix)
}

// SendPlain lets the waiter take its step, and then queues the messages for mochi.
func (c connection) SendPlain(out *link.Sending, conditions []wire.Condition, step link.Step) {
	var stored link.Retained
	wantsRetained := slices.ContainsFunc(conditions, func(c wire.Condition) bool { return c.Retained })
	if wantsRetained || slices.ContainsFunc(out.Publications, func(p wire.Publication) bool { return p.Retain }) {
		c.retaining.Lock()
		defer c.retaining.Unlock()
	}
	if wantsRetained {
		stored = c.snapshot(conditions)
	}
	r := step(stored, c.noRoomFor(out))
	if r == nil {
		return
	}
	for _, p := range out.Publications {
		m := outgoing{
			topic:   p.Class.Topic(),
			payload: wire.Payload{Shared: p.Payload},
			retain:  p.Retain,
			guard:   &guard{Expires: out.Expiry(&p), Holding: out.Holding},
		}
		if p.Retain && c.server.Options.Capabilities.RetainAvailable != 0 {
			c.retain(new(m.packet()))
		}
		c.force(copies, m)
	}
	r.Commit()
	c.force(copies, outgoing{do: out.Settled})
}

func (h *host) noRoomFor(out *link.Sending) *wire.Error {
	var size limits.Bytes
	for _, p := range out.Publications {
		size += limits.Bytes(queuedOverhead + len(p.Class.Topic()) + len(p.Payload))
	}
	h.outbox.mu.Lock()
	defer h.outbox.mu.Unlock()
	if h.outbox.bytes+size > h.service.Config().Limits.MaxQueuedBytes {
		return wire.Errorf(wire.Limit, "what mochi has yet to take fills limits.max_queued_bytes")
	}
	return nil
}

// Lapsed takes back what was published under a fence, once all of that has reached the sessions.
func (c connection) Lapsed(fence wire.Fence) {
	c.force(copies, outgoing{do: func() {
		for _, cl := range c.server.Clients.GetAll() {
			c.takeBack(cl, func(g *guard) bool { return slices.Contains(g.Holding, fence) })
		}
	}})
}

// OnSessionEstablish keeps expired copies from a client that comes back. mochi looks
// for them only once a second, and in whole seconds.
func (h *Hook) OnSessionEstablish(cl *mqtt.Client, _ packets.Packet) {
	if earlier, ok := h.server.Clients.Get(cl.ID); ok {
		h.takeBack(earlier, (*guard).expired)
	}
}

func (h *host) takeBack(cl *mqtt.Client, void func(*guard) bool) {
	for _, pk := range cl.State.Inflight.GetAll(false) {
		g, guarded := guardOf(&pk)
		if !guarded || !void(&g) || !cl.State.Inflight.Delete(pk.PacketID) {
			continue
		}
		cl.State.Inflight.IncreaseSendQuota()
		atomic.AddInt64(&h.server.Info.Inflight, -1)
		h.service.Log.Warn("dropped a queued message that has expired, or whose sender's lease has run out",
			"client", cl.ID, "topic", pk.TopicName)
	}
}
