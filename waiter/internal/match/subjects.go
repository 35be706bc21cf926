package match

import (
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A subject is one class that a condition judges over time. Where it takes
// several classes of a message to match the filters, they are one subject.
type subject struct {
	name       string // their topics, joined by NULs
	since      time.Duration
	latest     *wire.Match
	prev, next int32 // in the list of its phase
	stake      stake // while a message that fails where would set it back
	phase      phase
	primed     bool // it has passed from
	plain      bool
}

type phase uint8

const (
	idle    phase = iota // remembered only for from
	running              // its clock runs
	holding              // it has met the condition, and has not failed it since
	vacant
)

// subjectsOf yields the names of the subjects that a message of these classes is about.
func subjectsOf(c *wire.Condition, classes []class.Class) iter.Seq[string] {
	return func(yield func(string) bool) {
		if len(c.Filters) > 1 && len(classes) > 1 {
			yield(jointName(c, classes))
			return
		}
		for _, each := range classes {
			if c.Filters[0].Matches(each) && !yield(each.Topic()) {
				return
			}
		}
	}
}

func jointName(c *wire.Condition, classes []class.Class) string {
	var topics []string
	for _, each := range classes {
		if slices.ContainsFunc(c.Filters, func(f class.Filter) bool { return f.Matches(each) }) {
			topics = append(topics, each.Topic())
		}
	}
	slices.Sort(topics)
	return strings.Join(topics, "\x00")
}

// classesOf is the inverse of a name: topics joined by NULs.
func classesOf(name string) (classes []class.Class) {
	for topic := range strings.SplitSeq(name, "\x00") {
		if c, err := class.FromTopic(topic); err == nil {
			classes = append(classes, c)
		}
	}
	return classes
}

// subjects hold each subject in the list of its phase, in the order in which they
// entered it. All clocks of a condition are equally long, so the first that is
// running is the first to run out, and no heap or timer is needed.
type subjects struct {
	all    []subject // the first few head the lists, which are rings
	byName dense.Set
	bytes  int64
}

// subjectBytes is the memory of a subject beside its name, with room to grow.
const subjectBytes = 96

func newSubjects() subjects {
	var s subjects
	for head := range int32(vacant) + 1 {
		s.all = append(s.all, subject{prev: head, next: head})
	}
	return s
}

// first returns the subject that has been longest in a phase, or 0 if there is none.
func (s *subjects) first(p phase) int32 { return s.unlessHead(s.all[p].next) }

func (s *subjects) last(p phase) int32 { return s.unlessHead(s.all[p].prev) }

func (s *subjects) unlessHead(n int32) int32 {
	if n <= int32(vacant) {
		return 0
	}
	return n
}

// in yields the subjects of a phase. The caller may move each.
func (s *subjects) in(p phase) iter.Seq[int32] {
	return func(yield func(int32) bool) {
		for n := s.first(p); n != 0; {
			next := s.unlessHead(s.all[n].next)
			if !yield(n) {
				return
			}
			n = next
		}
	}
}

// find returns 0 for an unknown name.
func (s *subjects) find(name string) int32 {
	n, _ := s.byName.Find(dense.HashOf(name), func(n int32) bool { return s.all[n].name == name })
	return n
}

// add returns a new idle subject.
func (s *subjects) add(name string) int32 {
	n := s.first(vacant)
	if n == 0 {
		n = int32(len(s.all))
		s.all = append(s.all, subject{prev: n, next: n})
	}
	s.all[n].name = strings.Clone(name)
	s.move(n, idle)
	s.byName.Add(dense.HashOf(name), n)
	s.bytes += int64(subjectBytes + len(name))
	return n
}

func (s *subjects) remove(n int32) {
	s.keep(n, nil)
	s.move(n, vacant)
	gone := &s.all[n]
	s.byName.Remove(dense.HashOf(gone.name), n)
	s.bytes -= int64(subjectBytes + len(gone.name))
	gone.name, gone.primed = "", false
}

// copyFrom adds a subject of another set, at the end of its phase's list.
func (s *subjects) copyFrom(source *subjects, n int32) (isNew bool) {
	original := source.all[n]
	if n == 0 || s.find(original.name) != 0 {
		return false
	}
	n = s.add(original.name)
	s.move(n, original.phase)
	s.keep(n, original.latest)
	original.prev, original.next = s.all[n].prev, s.all[n].next
	s.all[n] = original
	return true
}

// shrink lets go of the room that a past crowd took, which no limit counts any
// more. It renumbers the subjects.
func (s *subjects) shrink() {
	const worthKeeping, sparse = 64, 8
	if len(s.all) <= worthKeeping || len(s.all) < sparse*s.byName.Len() {
		return
	}
	fewer := newSubjects()
	for p := range vacant {
		for n := range s.in(p) {
			fewer.copyFrom(s, n)
		}
	}
	*s = fewer
}

// move puts a subject at the end of a phase's list.
func (s *subjects) move(n int32, p phase) {
	moved := &s.all[n]
	s.all[moved.prev].next, s.all[moved.next].prev = moved.next, moved.prev
	moved.phase, moved.prev, moved.next = p, s.all[p].prev, int32(p)
	s.all[moved.prev].next, s.all[p].prev = n, n
}

// keep makes latest the message that a subject would be reported with.
func (s *subjects) keep(n int32, latest *wire.Match) {
	s.bytes += keptBytes(latest) - keptBytes(s.all[n].latest)
	s.all[n].latest = latest
}

func keptBytes(m *wire.Match) int64 {
	const overhead = 128
	if m == nil {
		return 0
	}
	return int64(overhead + m.Size())
}
