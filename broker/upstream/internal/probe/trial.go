package probe

import (
	"slices"
	"sync"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A trial is a connection on which the broker is tried out. It can be lost at no cost.
type trial struct {
	*loopback.Conn
	mu         sync.Mutex
	heard      []mqttconn.Message // on the loop-back tree, marks apart
	beforeMark []mqttconn.Message // what that was when the last mark came
}

func (t *trial) hear(m mqttconn.Message) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if loopback.IsMark(m.Topic) {
		t.beforeMark = slices.Clone(t.heard)
	} else {
		t.heard = append(t.heard, m)
	}
}

// replayedInTime reports whether a topic's retained message came before the last
// Mark. One that came after it is left to be taken.
func (t *trial) replayedInTime(topic string) bool {
	isReplay := func(m mqttconn.Message) bool { return m.Topic == topic && m.Retain }
	t.mu.Lock()
	inTime := slices.ContainsFunc(t.beforeMark, isReplay)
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

// trySubscriptions counts copies. One of each comes by the loop-back tree.
func (t *trial) trySubscriptions(q *Quirks) error {
	twice, left := t.Loop+"/twice", t.Loop+"/left"
	if err := t.Require(twice, left+"/#"); err != nil {
		return err
	}
	t.Unsubscribe(left + "/#")
	for _, topic := range []string{twice, left, t.Loop} {
		t.Publish(topic, 0, false, nil)
	}
	err := t.RoundTrip()
	q.Echoes = len(t.take(twice)) > 1
	q.LeavesPartly = len(t.take(left)) > 1
	q.SkipsParent = len(t.take(t.Loop)) == 0
	return err
}

// tryPacketIDs sends two messages that each match two subscriptions at QoS 1.
// Mosquitto numbers them 1 and 3 or, if it delivers every copy, 1 to 4.
func (t *trial) tryPacketIDs(echoes bool) (countsMatches bool, err error) {
	topic, want := t.Loop+"/counted", []uint16{1, 3}
	if echoes {
		want = []uint16{1, 2, 3, 4}
	}
	if err := t.Await(t.Subscribe(1, t.Loop+"/#", topic)); err != nil {
		return false, err
	}
	t.Publish(topic, 1, false, nil)
	if err := t.Await(t.Publish(topic, 1, false, nil)); err != nil {
		return false, err
	}
	var ids []uint16
	for range 2 * len(want) { // a narrow window lets them through one by one
		if err := t.RoundTrip(); err != nil {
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
