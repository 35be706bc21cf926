package route

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// replayStride is how many retained messages are looked at under one lock.
const replayStride = 256

// Retained holds each topic's retained message. One lock covers storing a
// message and delivering it, so nobody falls between the two. The zero value
// is empty and ready.
type Retained struct {
	mu         sync.RWMutex
	messages   []*Message // by topic, so that a tree's stand together
	bytes      limits.Bytes
	swept      time.Time // when expired messages were last looked for
	journal    journal
	lastSerial uint64
}

// Restore takes messages that were stored, whatever today's limits are.
func (r *Retained) Restore(messages []*Message) {
	r.messages = messages
	slices.SortFunc(messages, func(a, b *Message) int { return strings.Compare(a.Class.Topic(), b.Class.Topic()) })
	for _, m := range messages {
		r.bytes += m.Size()
	}
}

// A Change is what [Retained.Set] did.
type Change struct {
	Old     *Message   // what the topic had
	Expired []*Message // removed in passing, to make room
	Len     int        // how many there are now
	Refusal error      // names the limit that kept the message out
}

// Set stores a message from [Message.Keep], or with an empty one clears its
// topic. It calls deliver before anyone can see the change.
func (r *Retained) Set(m *Message, l *limits.Limits, deliver func(Change)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change := Change{Refusal: r.admit(m, l)}
	if change.Refusal != nil && time.Since(r.swept) > time.Second { // expiry is in whole seconds
		change.Expired = r.sweep()
		change.Refusal = r.admit(m, l)
	}
	if change.Refusal == nil {
		change.Old = r.store(m, l)
	}
	change.Len = len(r.messages)
	deliver(change)
}

func (r *Retained) store(m *Message, l *limits.Limits) (old *Message) {
	r.lastSerial++
	m.serial = r.lastSerial
	old = r.replace(m)
	r.journal.note(m.Class, old, l.MaxRetainedBytes)
	return old
}

func (r *Retained) replace(m *Message) (old *Message) {
	i, found := r.search(m.Class.Topic())
	if found {
		old = r.messages[i]
		r.bytes -= old.Size()
	}
	switch {
	case m.Payload.Len() == 0 && found:
		r.messages = slices.Delete(r.messages, i, i+1)
	case m.Payload.Len() == 0:
	case found:
		r.bytes += m.Size()
		r.messages[i] = m
	default:
		r.bytes += m.Size()
		r.messages = slices.Insert(r.messages, i, m)
	}
	return old
}

// admit always lets a message be cleared, or replaced by one no larger.
func (r *Retained) admit(m *Message, l *limits.Limits) error {
	growth := m.Size()
	i, found := r.search(m.Class.Topic())
	if found {
		growth -= r.messages[i].Size()
	}
	switch {
	case m.Payload.Len() == 0 || growth <= 0:
	case !found && len(r.messages) >= l.MaxRetained:
		return fmt.Errorf("the broker already has limits.max_retained (%d) retained messages", l.MaxRetained)
	case r.bytes+growth > l.MaxRetainedBytes:
		return fmt.Errorf("retained messages would pass limits.max_retained_bytes (%s)", l.MaxRetainedBytes)
	}
	return nil
}

func (r *Retained) sweep() (expired []*Message) {
	r.swept = time.Now()
	r.messages = slices.DeleteFunc(r.messages, func(m *Message) bool {
		if !m.Expired() {
			return false
		}
		r.bytes -= m.Size()
		expired = append(expired, m)
		return true
	})
	return expired
}

func (r *Retained) search(topic string) (int, bool) {
	return slices.BinarySearchFunc(r.messages, topic, func(m *Message, topic string) int {
		return strings.Compare(m.Class.Topic(), topic)
	})
}

// span returns the messages whose topics begin as the filter does.
func (r *Retained) span(f class.Filter) (first, end int) {
	root, exact := f.Root()
	if root == "" {
		return 0, len(r.messages)
	}
	after := root + "\x00"
	if !exact {
		root = strings.TrimSuffix(root, "/")
		after = root + string(rune('/'+1))
	}
	first, _ = r.search(root)
	end, _ = r.search(after)
	return first, end
}

// Replay visits the messages that match a filter, in order of topic. It lets
// publishers in as it goes, and stops if visit returns false.
func (r *Retained) Replay(f class.Filter, visit func(*Message) bool) {
	for from, more := "", true; more; {
		from, more = r.replayFrom(from, f, visit)
	}
}

func (r *Retained) replayFrom(topic string, f class.Filter, visit func(*Message) bool) (next string, more bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	first, end := r.span(f)
	resume, _ := r.search(topic)
	first = min(max(first, resume), end)
	for i, m := range r.messages[first:end] {
		if i == replayStride {
			return m.Class.Topic(), true
		}
		if f.Matches(m.Class) && !m.Expired() && !visit(m) {
			break
		}
	}
	return "", false
}

// Few reports whether replaying the filter is quick.
func (r *Retained) Few(f class.Filter) bool {
	r.mu.RLock()
	defer r.mu.RUnlock()
	first, end := r.span(f)
	return end-first <= replayStride
}
