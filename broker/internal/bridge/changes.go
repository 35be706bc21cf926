package bridge

import (
	"maps"
	"sync"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

// Changes keeps a retained topic that crosses both ways the same on both sides.
//
// The far broker ends with whichever message reaches it last. While a change made here
// is on its way there, that is this one, so it overrules what comes from there. Just
// after it has arrived, a message from there may be older or newer, so the far broker
// is then asked what it holds. Changes is safe for concurrent use.
type Changes struct {
	topics    topics
	anyTwoWay bool
	toConfirm queue.Signal // arrived has a topic

	mu        sync.Mutex
	queued    map[string]int  // how many messages of each topic
	arrived   map[string]bool // since the far broker's queue was last seen empty
	confirmed map[string]bool // what arrived had, while that is being looked at
	contested map[string]bool // a live message came while it was in any of the three
}

// maxChanges is how many topics are followed. For any more, the last to arrive here wins.
const maxChanges = 100_000

func newChanges(t topics) *Changes {
	_, _, overlap := t.overlap()
	return &Changes{
		topics:    t,
		anyTwoWay: overlap,
		toConfirm: queue.NewSignal(),
		queued:    map[string]int{},
		arrived:   map[string]bool{},
		contested: map[string]bool{},
	}
}

// Any reports whether any topic crosses both ways.
func (c *Changes) Any() bool { return c.anyTwoWay }

// Concern reports whether a local topic does.
func (c *Changes) Concern(topic string) bool { return c.anyTwoWay && c.topics.isTwoWay(topic) }

// Queued says that a retained message of such a topic is in the bridge's queue.
func (c *Changes) Queued(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.queued) < maxChanges || c.queued[topic] > 0 {
		c.queued[topic]++
	}
}

// QueueIsEmpty forgets the messages that the queue has dropped by itself.
func (c *Changes) QueueIsEmpty() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic := range c.queued {
		c.arrived[topic] = true
		c.toConfirm.Raise()
	}
	clear(c.queued)
}

// Overrule reports whether this side's value stands against a retained message from the far side.
func (c *Changes) Overrule(topic string, kind Kind) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	queued, arrived := c.queued[topic] > 0, c.arrived[topic] || c.confirmed[topic]
	if kind == Replayed {
		return queued || arrived
	}
	if queued || arrived {
		c.contested[topic] = true
	}
	return queued
}

// left says that a retained message is leaving the queue.
func (c *Changes) left(topic string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch c.queued[topic] {
	case 0:
		return
	case 1:
		delete(c.queued, topic)
	default:
		c.queued[topic]--
	}
	if len(c.arrived) < maxChanges {
		c.arrived[topic] = true
	}
	c.toConfirm.Raise()
}

// confirm forgets the changes that have arrived, once drain has brought all that the
// far broker had before them. It reports whether the two sides may now differ.
func (c *Changes) confirm(drain func() error) (contested bool, err error) {
	c.mu.Lock()
	c.confirmed, c.arrived = c.arrived, map[string]bool{}
	c.mu.Unlock()

	err = drain()

	c.mu.Lock()
	defer c.mu.Unlock()
	if err != nil {
		maps.Copy(c.arrived, c.confirmed)
	}
	c.confirmed = nil
	for topic := range c.contested {
		if c.queued[topic] == 0 && !c.arrived[topic] {
			contested = true
			delete(c.contested, topic)
		}
	}
	return contested, err
}
