package upstream

import (
	"context"
	"slices"
	"sync"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A trial is a connection on which the broker is tried out. It can be lost at no cost.
type trial struct {
	*conn
	mu         sync.Mutex
	heard      []mqttconn.Message // on the loop-back tree, marks apart
	beforeMark []mqttconn.Message // what that was when the last mark came
}

func (r *remote) newTrial(ctx context.Context, name string, o mqttconn.Options) *trial {
	return &trial{conn: r.newConn(ctx, name, 0, o)}
}

func (t *trial) hear(m mqttconn.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if isMark(m.Topic) {
		t.beforeMark = slices.Clone(t.heard)
	} else {
		t.heard = append(t.heard, m)
	}
}

// replayedInTime reports whether a topic's retained message came before the last
// mark. One that came after it is left to be taken.
func (t *trial) replayedInTime(topic string) bool {
	t.mu.Lock()
	inTime := slices.ContainsFunc(t.beforeMark, func(m mqttconn.Message) bool { return m.Topic == topic && m.Retain })
	t.mu.Unlock()
	if inTime {
		t.take(topic)
	}
	return inTime
}

// take returns the messages on a topic that it has not returned before.
func (t *trial) take(topic string) (taken []mqttconn.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.heard = slices.DeleteFunc(t.heard, func(m mqttconn.Message) bool {
		if m.Topic == topic {
			taken = append(taken, m)
		}
		return m.Topic == topic
	})
	return taken
}

func (t *trial) sync() error { return t.roundTrip(t.markTopic()) }

// probe finds out how a broker behaves, and returns once the prefix is free.
func (r *remote) probe(ctx context.Context, url string) (q quirks, err error) {
	if !r.faithful {
		if q.replay, q.losesDots, err = r.probeFidelity(ctx, url); err != nil {
			return q, err
		}
		r.faithful = q.replay == replaysAll && !q.losesDots
	}

	t, others := r.newTrial(ctx, newName(), r.sideOptions(url)), &rivalWatch{remote: r}
	defer t.Disconnect()
	answers := loopTopic(r.prefix, answerLevel)
	err = t.connectAside(func(m mqttconn.Message) {
		if m.Topic == answers || m.Topic == r.prefix.StatusTopic() {
			others.hear(m)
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
	if !q.leavesPartly { // NATS, on which QoS 1 is costly, hangs up rather than drop
		if q.countsMatches, err = t.tryPacketIDs(q.echoes); err != nil {
			return q, err
		}
	}
	if err := t.subscribe(answers, r.prefix.StatusTopic()); err != nil {
		return q, err
	}
	if err := t.sync(); err != nil {
		return q, err
	}
	if err := others.awaitVacancy(t.conn); err != nil {
		return q, err
	}
	q.strict = t.roundTrip(t.loop+"/is a space allowed/"+markLevel) != nil
	t.Disconnect()
	if others.hearsRival() { // one went online meanwhile
		return q, errRival
	}
	return q, nil
}

// trySubscriptions counts copies. One of each comes by the loop-back tree.
func (t *trial) trySubscriptions(q *quirks) error {
	twice, left := t.loop+"/twice", t.loop+"/left"
	if err := t.subscribe(twice, left+"/#"); err != nil {
		return err
	}
	t.Unsubscribe(left + "/#")
	for _, topic := range []string{twice, left, t.loop} {
		t.Publish(topic, 0, false, nil)
	}
	err := t.sync()
	q.echoes, q.leavesPartly, q.skipsParent = len(t.take(twice)) > 1, len(t.take(left)) > 1, len(t.take(t.loop)) == 0
	return err
}

// tryPacketIDs sends two messages that each match two subscriptions at QoS 1.
// Mosquitto numbers them 1 and 3 or, if it delivers every copy, 1 to 4.
func (t *trial) tryPacketIDs(echoes bool) (countsMatches bool, err error) {
	topic, want := t.loop+"/counted", []uint16{1, 3}
	if echoes {
		want = []uint16{1, 2, 3, 4}
	}
	if err := t.Await(t.Subscribe(1, t.loop+"/#", topic)); err != nil {
		return false, err
	}
	t.Publish(topic, 1, false, nil)
	if err := t.Await(t.Publish(topic, 1, false, nil)); err != nil {
		return false, err
	}
	var ids []uint16
	for range 2 * len(want) { // a narrow window lets them through one by one
		if err := t.sync(); err != nil {
			return false, err
		}
		came := t.take(topic)
		for _, m := range came {
			ids = append(ids, m.ID)
		}
		if len(ids) >= len(want) {
			break
		}
		for _, m := range came {
			m.Ack()
		}
	}
	return slices.Equal(ids, want), nil
}
