package match

// This file remembers fields for "merge":true. It keeps no value, but only what
// each test made of the latest, so a class costs a byte for each test.

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// merged is what a condition knows of the fields of each subject.
type merged struct {
	bySubject map[string]*fields
	blank     where.Verdicts // of a subject that has said nothing
	gates     []int          // positions in the verdicts; see Gate
	bytes     int64
}

type fields struct {
	name     string
	verdicts where.Verdicts // of where, and then of from
	stake    stake
}

const (
	// mergedBytes is the memory of a merge that has heard one class, beside that class's own.
	mergedBytes = 384
	// fieldsBytes is the memory of a class's fields, beside its name and a byte for each test.
	fieldsBytes = 96
	// fewTests is how many verdicts a message can have without an allocation.
	fewTests = 32
)

func newMerged(tests int) *merged {
	return &merged{bySubject: map[string]*fields{}, blank: make(where.Verdicts, tests), bytes: mergedBytes}
}

func (f *fields) size() int64 { return int64(fieldsBytes + len(f.name) + len(f.verdicts)) }

// of returns the verdicts of a subject, which the caller must not change.
func (m *merged) of(name string) where.Verdicts {
	if f := m.bySubject[name]; f != nil {
		return f.verdicts
	}
	return m.blank
}

// Gate names a test of a merge without which its where or its from cannot hold.
// The wait has a stake in each class whose field passes that test. Other classes'
// messages can be kept from it until one passes, if it is then given them by
// [Matcher.Learn]. position counts the tests of where, and then those of from.
func (w *Matcher) Gate(condition, position int) {
	m := w.tracker(condition).merged
	m.gates = append(m.gates, position)
}

// Learn gives a merge the fields of an earlier message, which met nothing.
func (w *Matcher) Learn(condition int, m *Offered) {
	t := w.tracker(condition)
	if t == nil || !m.Reaches(t.Condition) {
		return
	}
	var room [fewTests]where.Verdict
	news := m.Reading.Judge(t.Condition, room[:0])
	for name := range subjectsOf(t.Condition, m.Visible) {
		t.learn(name, news, m)
	}
}

// overrules reports whether a message's verdict replaces an earlier one. A stored
// message may be older than changes that were not retained, so it gives only first
// values. A replay may be the only news of an outage, so it can always fail a test.
func (t *tracker) overrules(m *Offered, verdict, earlier where.Verdict) bool {
	switch {
	case verdict == where.Unseen:
		return false
	case !m.Stored, m.Replayed && verdict != where.Passed:
		return true
	}
	return t.Retained && earlier == where.Unseen
}

// learn merges a message's verdicts into a subject's, and returns those.
func (t *tracker) learn(name string, news where.Verdicts, source *Offered) where.Verdicts {
	m := t.merged
	f, known := m.bySubject[name], m.of(name)
	for i, verdict := range news {
		if !t.overrules(source, verdict, known[i]) {
			continue
		}
		if f == nil {
			f = &fields{name: strings.Clone(name), verdicts: slices.Clone(m.blank)}
			m.bySubject[f.name] = f
			m.bytes += f.size()
		}
		f.verdicts[i] = verdict
	}
	if f == nil {
		return m.blank
	}
	open := slices.ContainsFunc(m.gates, func(gate int) bool { return f.verdicts[gate] == where.Passed })
	t.setStake(&f.stake, f.name, open)
	return f.verdicts
}

// forgetFields forgets some subjects, and reports whether there were any.
func (t *tracker) forgetFields(chosen func(name string) bool) (some bool) {
	if t.merged == nil {
		return false
	}
	kept := map[string]*fields{} // a new one, since a map never shrinks
	for name, f := range t.merged.bySubject {
		if !chosen(name) {
			kept[name] = f
			continue
		}
		t.setStake(&f.stake, name, false)
		t.merged.bytes -= f.size()
		some = true
	}
	t.merged.bySubject = kept
	return some
}

// markAllUncertain forgets every field, since a missed message may have changed any.
func (t *tracker) markAllUncertain() {
	if t.merged != nil {
		t.forgetFields(func(string) bool { return true })
		t.merged.markUnseenUncertain()
	}
}

// markUnseenUncertain keeps a field that was forgotten from passing for one that was never sent.
func (m *merged) markUnseenUncertain() {
	m.blank = slices.Repeat(where.Verdicts{where.Uncertain}, len(m.blank))
}

// excerptFields returns a copy that knows only the subjects of a message of these classes.
func (t *tracker) excerptFields(classes []class.Class) *merged {
	if t.merged == nil {
		return nil
	}
	part := &merged{bySubject: map[string]*fields{}, blank: t.merged.blank}
	for name := range subjectsOf(t.Condition, classes) {
		part.bySubject[name] = &fields{name: name, verdicts: slices.Clone(t.merged.of(name))}
	}
	return part
}

// Fields returns what a merge knows of a message of these classes. It is nil for any
// other condition, and names the first class only, as a reason does.
func (w *Matcher) Fields(condition int, classes []class.Class) where.Verdicts {
	if t := w.tracker(condition); t != nil && t.merged != nil && class.Selects(t.Filters, classes) {
		for name := range subjectsOf(t.Condition, classes) {
			return slices.Clone(t.merged.of(name))
		}
	}
	return nil
}

// failures says which tests of a condition's where fail, now that it has heard m.
func (w *Matcher) failures(condition int, m *Offered) []string {
	c := &w.Conditions[condition]
	if known := w.Fields(condition, m.Visible); known != nil {
		return c.Where.FailuresBy(known, &m.Reading.Fields)
	}
	return c.Where.Failures(&m.Reading.Fields)
}
