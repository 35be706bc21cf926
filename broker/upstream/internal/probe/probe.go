// Package probe tries out a broker before each session, on connections that can be
// lost at no cost, and says how it behaves where brokers differ.
package probe

import (
	"context"
	"log/slog"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/standby"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A Prober remembers what need not be tried again. It is not safe for concurrent use.
type Prober struct {
	Log *slog.Logger
	// Faithful says that nothing is amiss with dots or retained messages.
	Faithful bool
}

// Probe finds out how a broker behaves, and returns once the prefix is free.
func (p *Prober) Probe(ctx context.Context, d loopback.Dialer, others *standby.Watch) (q Quirks, err error) {
	if !p.Faithful {
		q.replay, q.losesDots, err = p.tryFidelity(ctx, d)
		if err != nil {
			return q, err
		}
		p.Faithful = q.replay == replaysAll && !q.losesDots
	}

	t := &trial{Conn: d.Side(ctx)}
	defer t.Disconnect()
	answers := standby.AnswerTopic(d.Prefix)
	err = t.OpenSide(func(m mqttconn.Message) {
		if m.Topic == answers || m.Topic == d.Prefix.StatusTopic() {
			others.Hear(m)
		} else {
			t.hear(m)
		}
	})
	if err != nil {
		return q, err
	}
	if err := t.trySubscriptions(&q); err != nil {
		return q, err
	}
	if !q.LeavesPartly { // NATS, on which QoS 1 is costly, hangs up rather than drop
		q.CountsMatches, err = t.tryPacketIDs(q.Echoes)
		if err != nil {
			return q, err
		}
	}
	if err := t.Require(answers, d.Prefix.StatusTopic()); err != nil {
		return q, err
	}
	if err := t.RoundTrip(); err != nil {
		return q, err
	}
	if err := others.AwaitFreePrefix(t.Conn); err != nil {
		return q, err
	}
	q.strict = t.RoundTripOn(t.Loop+"/is a space allowed/"+loopback.MarkLevel) != nil
	t.Disconnect()
	if others.HearsRival() { // one went online meanwhile
		return q, standby.ErrRival
	}
	return q, nil
}
