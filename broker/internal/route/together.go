package route

import (
	"fmt"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Turn is the sole use of the retained messages, for one step that looks at some and stores others.
type Turn struct {
	retained *Retained
	limits   *limits.Limits
	// Expired are the messages that were removed in passing, to make room.
	Expired []*Message
}

// Together calls use. Nobody else sees or stores a retained message until that returns.
func (r *Retained) Together(l *limits.Limits, use func(*Turn)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(&Turn{retained: r, limits: l})
}

// Snapshot is [Retained.Snapshot] within the turn.
func (t *Turn) Snapshot(filters []class.Filter) (found []*Message, later *Lookup) {
	return t.retained.snapshot(filters)
}

// Admit names the limit that keeps the messages from all being stored, if one does.
func (t *Turn) Admit(messages []*Message) error {
	err := t.admit(messages)
	if err != nil && time.Since(t.retained.swept) > time.Second {
		t.Expired = t.retained.sweep()
		err = t.admit(messages)
	}
	return err
}

func (t *Turn) admit(messages []*Message) error {
	r, l := t.retained, t.limits
	last := map[class.Class]*Message{}
	for _, m := range messages {
		last[m.Class] = m
	}
	count, bytes := len(r.messages), r.bytes
	for c, m := range last {
		if i, found := r.search(c.Topic()); found {
			count--
			bytes -= r.messages[i].Size()
		}
		if m.Payload.Len() > 0 {
			count++
			bytes += m.Size()
		}
	}
	switch {
	case count > max(len(r.messages), l.MaxRetained):
		return fmt.Errorf("retained messages would pass limits.max_retained (%d)", l.MaxRetained)
	case bytes > max(r.bytes, l.MaxRetainedBytes):
		return fmt.Errorf("retained messages would pass limits.max_retained_bytes (%s)", l.MaxRetainedBytes)
	}
	return nil
}

// Set stores a message from [Message.Keep] that has been admitted, or with an empty one clears its topic.
func (t *Turn) Set(m *Message) Change {
	old := t.retained.store(m, t.limits)
	return Change{Old: old, Len: len(t.retained.messages)}
}
