package probe

import (
	"context"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// storeAttempts is how often a retained message is looked for, each after [Settling].
const storeAttempts = 30

// Settling is how long a cluster has to spread a retained message before it is
// looked for. NATS acknowledges one, and delivers it live, before its nodes have it.
const Settling = 100 * time.Millisecond

// tryFidelity finds out whether the broker gives back what it was given:
// retained messages, and the dots in a topic.
func (p *Prober) tryFidelity(ctx context.Context, d loopback.Dialer) (got replay, losesDots bool, err error) {
	loop := loopback.Topic(d.Prefix, loopback.NewName())
	stored := loop + "/stored/message"
	options := d.SideOptions()
	options.Will = &mqttconn.Message{Topic: stored, Retain: true} // so that nothing is left behind
	t := &trial{Conn: loopback.New(ctx, options, loop, 0)}
	defer t.Disconnect()
	if err := t.OpenSide(t.hear); err != nil {
		return got, false, err
	}
	t.Publish(stored, 0, true, []byte("probe"))
	got, err = t.tryReplay(stored)
	if err != nil {
		return got, false, err
	}
	t.Publish(stored, 0, true, nil)
	if err := t.RoundTrip(); err != nil {
		return got, false, err
	}

	dotted := t.Loop + "/1.0"
	t.Publish(dotted, 0, false, nil)
	losesDots = t.RoundTrip() != nil || len(t.take(dotted)) == 0 // some hang up on it
	if ctx.Err() != nil {
		return got, false, ctx.Err()
	}
	if losesDots {
		p.Log.Warn("the upstream broker does not keep the dots in a topic; "+
			"filters that have one within a level are refused as unsupported", "url", d.URL)
	}
	switch got {
	case replaysExact:
		p.Log.Warn("the upstream broker replays no retained message to a wildcard; "+
			"retained waits are refused as unsupported, unless they name one topic", "url", d.URL)
	case replaysNone:
		p.Log.Warn("the upstream broker replays retained messages late or never; "+
			"retained waits are refused as unsupported", "url", d.URL)
	}
	return got, losesDots, nil
}

// tryReplay looks for a message that was just retained, the way a lookup would.
func (t *trial) tryReplay(stored string) (replay, error) {
	for range storeAttempts { // a cluster may take a while to store it
		exact, err := t.replaysTo(stored, stored)
		if err != nil {
			return replaysNone, err
		}
		if exact {
			return t.tryWildcards(stored)
		}
		if late, err := t.replaysLate(stored); late || err != nil {
			return replaysNone, err
		}
	}
	return replaysNone, nil
}

func (t *trial) tryWildcards(stored string) (replay, error) {
	for _, filter := range []string{t.Loop + "/stored/#", t.Loop + "/+/message"} {
		found, err := t.replaysTo(filter, stored)
		if err != nil {
			return replaysNone, err
		}
		if found {
			continue
		}
		late, err := t.replaysLate(stored)
		if late || err != nil {
			return replaysNone, err
		}
		return replaysExact, nil
	}
	return replaysAll, nil
}

// replaysTo subscribes, and reports whether stored is replayed before a mark.
func (t *trial) replaysTo(filter, stored string) (bool, error) {
	if err := t.Await(t.Subscribe(0, filter)); err != nil {
		return false, err
	}
	err := t.RoundTrip()
	return t.replayedInTime(stored), err
}

// replaysLate reports whether stored still comes, after the mark that it should have preceded.
func (t *trial) replaysLate(stored string) (bool, error) {
	select {
	case <-time.After(Settling):
	case <-t.Context().Done():
	}
	isRetained := func(m mqttconn.Message) bool { return m.Retain }
	return slices.ContainsFunc(t.take(stored), isRetained), t.Err()
}
