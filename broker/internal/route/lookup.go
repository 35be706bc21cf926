package route

// This file finds the retained messages of one moment without holding publishers
// up. While a lookup is open, each change notes what it has replaced, so that the
// lookup can copy the messages later and undo those changes.

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/pace"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/class/index"
)

// ErrOvertaken ends a lookup whose moment would take too much memory to remember.
var ErrOvertaken = errors.New(
	"more than limits.max_retained_bytes of retained messages were replaced while they were looked through")

// A Lookup is the retained messages that matched some filters at one moment.
type Lookup struct {
	retained *Retained
	filters  []class.Filter
	count    int // of the messages to look through

	// These are guarded by the store's lock.
	first  *replacement // nil once it is overtaken
	before limits.Bytes // the journal's count at that moment
}

// A journal is what has been replaced since the oldest open lookup began.
type journal struct {
	open  []*Lookup    // oldest first
	next  *replacement // empty, to be filled by the next change
	bytes limits.Bytes // of all that it ever noted
}

type replacement struct {
	class class.Class
	old   *Message // nil if the topic had none
	next  *replacement
}

// perReplacement is the memory of a replacement and its message, beside their text.
const perReplacement = 256

// Snapshot calls use with the messages that match any of the filters, in order of
// topic. Until use returns, none is stored. If there are many to look through, use
// gets a lookup in their place, whose Find or Decline must be called.
func (r *Retained) Snapshot(filters []class.Filter, use func(found []*Message, later *Lookup)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	use(r.snapshot(filters))
}

func (r *Retained) snapshot(filters []class.Filter) (found []*Message, later *Lookup) {
	l := &Lookup{retained: r, filters: filters}
	runs := r.runs(filters)
	for _, run := range runs {
		l.count += len(run)
	}
	if l.count <= replayStride {
		return matching(filters, slices.Concat(runs...)), nil
	}
	r.journal.begin(l)
	return nil, l
}

// Decline ends a lookup in place of Find. Only the use that was given it may call this.
func (l *Lookup) Decline() { l.retained.journal.end(l) }

// Find returns the messages, in order of topic.
func (l *Lookup) Find() ([]*Message, error) {
	r := l.retained
	messages := make([]*Message, 0, l.count+replayStride) // before the lock, since it may have to help the collector
	r.mu.Lock()
	for _, run := range r.runs(l.filters) {
		messages = append(messages, run...)
	}
	first, end := r.journal.end(l)
	r.mu.Unlock()
	if first == nil {
		return nil, ErrOvertaken
	}
	return matching(l.filters, undo(messages, first, end)), nil
}

// runs returns the messages whose topics begin as any of the filters does, each once.
func (r *Retained) runs(filters []class.Filter) (runs [][]*Message) {
	type span struct{ first, end int }
	spans := make([]span, len(filters))
	for i, f := range filters {
		spans[i].first, spans[i].end = r.span(f)
	}
	slices.SortFunc(spans, func(a, b span) int { return cmp.Compare(a.first, b.first) })
	covered := 0
	for _, s := range spans {
		if s.end > covered {
			runs = append(runs, r.messages[max(s.first, covered):s.end])
			covered = s.end
		}
	}
	return runs
}

// matching filters messages in place, at a cost that does not grow with the filters.
func matching(filters []class.Filter, messages []*Message) []*Message {
	var wanted index.Index[struct{}]
	for _, f := range filters {
		wanted.Set(f, struct{}{})
	}
	var work pace.Pace
	found := messages[:0]
	for i, m := range messages {
		work.Step(i)
		matches := false
		wanted.Match(m.Class, func(struct{}) { matches = true })
		if matches && !m.Expired() {
			found = append(found, m)
		}
	}
	return found
}

// undo returns messages as they were before the replacements from first up to end.
func undo(messages []*Message, first, end *replacement) []*Message {
	if first == end {
		return messages
	}
	earliest := map[class.Class]*Message{}
	for change := first; change != end; change = change.next {
		if _, known := earliest[change.class]; !known {
			earliest[change.class] = change.old
		}
	}
	messages = slices.DeleteFunc(messages, func(m *Message) bool {
		_, changed := earliest[m.Class]
		return changed
	})
	for _, old := range earliest {
		if old != nil {
			messages = append(messages, old)
		}
	}
	slices.SortFunc(messages, func(a, b *Message) int { return strings.Compare(a.Class.Topic(), b.Class.Topic()) })
	return messages
}

func (j *journal) begin(l *Lookup) {
	if j.next == nil {
		j.next = new(replacement)
	}
	l.first, l.before = j.next, j.bytes
	j.open = append(j.open, l)
}

// end closes a lookup, and returns the replacements since it began.
func (j *journal) end(l *Lookup) (first, end *replacement) {
	j.open = slices.DeleteFunc(j.open, func(other *Lookup) bool { return other == l })
	first, l.first = l.first, nil
	return first, j.next
}

// note remembers what a topic had, and gives up the lookups that need more than most.
func (j *journal) note(c class.Class, old *Message, most limits.Bytes) {
	if len(j.open) == 0 {
		return
	}
	*j.next = replacement{c, old, new(replacement)}
	j.next = j.next.next
	j.bytes += perReplacement + limits.Bytes(len(c.Topic()))
	if old != nil {
		j.bytes += old.Size()
	}
	for len(j.open) > 0 && j.bytes-j.open[0].before > most {
		j.end(j.open[0])
	}
}
