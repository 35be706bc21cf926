package broker

// This file keeps clocks from running out while another broker's bridge into this one cannot be heard.
// Nothing says which topics it brings, so those are the ones whose latest message it brought.

import (
	"maps"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/base/latest"
	"github.com/attesa-mqtt/attesa/waiter"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// inboundBridges are those that are connected, or have topics.
type inboundBridges struct {
	changing sync.Mutex // held while the waiter is told that one has come or left
	anyTopic atomic.Bool

	mu     sync.RWMutex // which the waiter takes under its own lock
	byKey  map[session.Key]*inboundBridge
	topics latest.Map[class.Class, inboundTopic] // at most limits.max_topics
}

type inboundTopic struct {
	class  class.Class // in memory of its own
	bridge *inboundBridge
}

// An inboundBridge is its own [waiter.Topics].
type inboundBridge struct {
	server  *server
	hearing *waiter.Hearing

	// Guarded by the lock of inboundBridges.
	topics    map[class.Class]bool
	returned  bool   // this is not its first connection
	willTopic string // which tells of the link itself
	catchUp   func(done func())
	left      time.Time // zero while it is connected
}

func (h host) BridgeCame(k session.Key, resumed bool, willTopic string, catchUp func(done func())) (left func()) {
	in := &h.inbound
	in.changing.Lock()
	defer in.changing.Unlock()
	b, known := in.byKey[k]
	if !known {
		b = &inboundBridge{server: h.server, topics: map[class.Class]bool{}}
		b.hearing = h.Waiter.AddFeed(waiter.Feed{Topics: b, CatchUp: b.askToCatchUp})
	}

	in.mu.Lock()
	if in.byKey == nil {
		in.byKey = map[session.Key]*inboundBridge{}
	}
	in.byKey[k] = b
	b.returned = known || resumed
	b.willTopic = willTopic
	b.catchUp = catchUp
	b.left = time.Time{}
	in.mu.Unlock()

	b.hearing.Hearing(nil)
	return func() { in.leave(b) }
}

// leave also forgets the bridges that are away and have no topics.
func (in *inboundBridges) leave(b *inboundBridge) {
	in.changing.Lock()
	defer in.changing.Unlock()
	b.hearing.Deaf()

	var gone []*inboundBridge
	in.mu.Lock()
	b.catchUp = nil
	b.left = time.Now()
	maps.DeleteFunc(in.byKey, func(_ session.Key, other *inboundBridge) bool {
		isGone := !other.left.IsZero() && len(other.topics) == 0
		if isGone {
			gone = append(gone, other)
		}
		return isGone
	})
	in.mu.Unlock()

	for _, other := range gone {
		other.hearing.Remove()
	}
}

// noteOrigin gives a topic to the bridge that has brought its message, or else to none.
func (s *server) noteOrigin(from *sender, c class.Class) {
	in := &s.inbound
	isInbound := from.bridge && from.User != session.BridgeUser
	if !isInbound && !in.has(c) {
		return
	}
	in.mu.Lock()
	defer in.mu.Unlock()
	topic, known := in.topics.Get(c)
	if known {
		in.forget(topic)
	}
	b := in.byKey[from.Key]
	if !isInbound || b == nil || c.Topic() == b.willTopic {
		return
	}
	if !known {
		topic.class, _ = class.FromTopic(strings.Clone(c.Topic()))
	}
	most := max(1, s.limits().MaxTopics)
	for in.topics.Len() >= most {
		in.forget(in.topics.Oldest())
	}
	topic.bridge = b
	b.topics[topic.class] = true
	in.topics.Set(topic.class, topic, most)
	in.anyTopic.Store(true)
}

func (in *inboundBridges) has(c class.Class) bool {
	if !in.anyTopic.Load() {
		return false
	}
	in.mu.RLock()
	defer in.mu.RUnlock()
	_, known := in.topics.Get(c)
	return known
}

// hasReturned reports whether a sender is another broker's bridge that has had an outage.
func (in *inboundBridges) hasReturned(from *sender) bool {
	in.mu.RLock()
	defer in.mu.RUnlock()
	b := in.byKey[from.Key]
	return b != nil && b.returned
}

func (in *inboundBridges) forget(topic inboundTopic) {
	in.topics.Delete(topic.class)
	delete(topic.bridge.topics, topic.class)
}

func (b *inboundBridge) askToCatchUp(done func()) {
	in := &b.server.inbound
	in.mu.RLock()
	catchUp := b.catchUp
	in.mu.RUnlock()
	if catchUp != nil {
		catchUp(done)
	}
}

// current returns its topics, of which it has none once it has been away for too long to be expected.
func (b *inboundBridge) current() map[class.Class]bool {
	if !b.left.IsZero() && time.Since(b.left) > b.server.limits().SessionExpiry {
		return nil
	}
	return b.topics
}

func (b *inboundBridge) Empty() bool {
	b.server.inbound.mu.RLock()
	defer b.server.inbound.mu.RUnlock()
	return len(b.topics) == 0
}

func (b *inboundBridge) Has(c class.Class) bool {
	b.server.inbound.mu.RLock()
	defer b.server.inbound.mu.RUnlock()
	return b.current()[c]
}

func (b *inboundBridge) Overlaps(f class.Filter) bool {
	if topic, exact := f.Root(); exact {
		c, err := class.FromTopic(topic)
		return err == nil && b.Has(c)
	}
	b.server.inbound.mu.RLock()
	defer b.server.inbound.mu.RUnlock()
	for c := range b.current() {
		if f.Matches(c) {
			return true
		}
	}
	return false
}
