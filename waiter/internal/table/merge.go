package table

// Every message can change what a merge knows, but few can meet it. So a merge is
// indexed by one of its tests, its gate. The messages that the index keeps from
// it stay in a journal, once for all, and it reads them when its gate opens.

import (
	"slices"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// A journal has, for the merges of one bucket, the latest message of each class
// that mentions each of their fields. It only saves time: a message that it
// cannot keep goes to every member at once.
type journal struct {
	members map[*watch]*journalMember
	fields  map[where.Path]int      // how many of the members' tests read each
	byTopic map[string][]journalled // oldest first

	// differ has, for pairs of grants, whether one hides a class of byTopic that the
	// other does not. It spares a reload asking that for each member.
	differ map[[2]match.Grants]bool
}

type journalMember struct {
	wait   *Wait
	fields []where.Path
	after  uint64       // the number of the last message that is none of its business
	grants match.Grants // under which the later ones came
}

type journalled struct {
	message *wire.Message
	number  uint64
	latest  []where.Path // the fields that no later message mentions
	bytes   limits.Bytes
}

const (
	// mergeBytes is the memory of a merge that has a journal to itself.
	mergeBytes = 640
	// journalledBytes is the memory of a message in a journal, beside its text and fields.
	journalledBytes = 320
	// pathBytes is the memory of one of its fields.
	pathBytes = 16
)

// watchMerge returns the tests by which to index a merge's where.
func (t *Table) watchMerge(w *Wait, condition int) where.Tests {
	d := w.detail
	c, x := &d.Conditions[condition], &d.watches[condition]
	if c.Silent > 0 { // even a message that only may pass breaks a silence
		return nil
	}
	t.joinJournal(w, x, c)
	position, gate := chooseGate(c.Where, x.bucket.index.Collisions)
	if gate != nil {
		d.Gate(condition, position)
	}
	if c.From != nil {
		position, gate := chooseGate(c.From, t.fromCollisions(x.bucket))
		if gate != nil {
			d.Gate(condition, len(c.Where)+position)
		}
		t.watchFrom(w, x, gate, false)
	}
	return gate
}

// chooseGate returns the test that fewest others share, or nil if all hold without a message.
func chooseGate(tests where.Tests, collisionsOf func(where.Tests) int) (position int, gate where.Tests) {
	fewest := 0
	for i, part := range tests.Parts() {
		if collisions := collisionsOf(part); !part.HoldUnseen() && (gate == nil || collisions < fewest) {
			position, gate, fewest = i, part, collisions
		}
	}
	return position, gate
}

// fromCollisions counts the merges of a bucket whose from has a gate.
func (t *Table) fromCollisions(b *bucket) func(gate where.Tests) int {
	return func(gate where.Tests) int {
		spelt, _ := gate.MarshalJSON() // it never fails
		if all := t.froms[b]; all != nil && all.groups[fromKey{tests: string(spelt)}] != nil {
			return all.groups[fromKey{tests: string(spelt)}].members.Len()
		}
		return 0
	}
}

func (t *Table) joinJournal(w *Wait, x *watch, c *wire.Condition) {
	j := t.journals[x.bucket]
	if j == nil {
		j = &journal{members: map[*watch]*journalMember{}, fields: map[where.Path]int{}}
		t.journals[x.bucket] = j
	}
	m := &journalMember{wait: w, after: t.samples.offered, grants: t.grants(w.requester())}
	for _, tests := range []where.Tests{c.Where, c.From} {
		for _, part := range tests.Parts() {
			m.fields = append(m.fields, part.Field())
			j.fields[part.Field()]++
		}
	}
	j.members[x] = m
}

func (t *Table) leaveJournal(x *watch) {
	j := t.journals[x.bucket]
	if j == nil || j.members[x] == nil {
		return
	}
	for _, path := range j.members[x].fields {
		j.fields[path]--
		if j.fields[path] == 0 {
			delete(j.fields, path)
		}
	}
	delete(j.members, x)
	if len(j.members) == 0 {
		for topic := range j.byTopic {
			t.dropJournalled(j, topic)
		}
		delete(t.journals, x.bucket)
	}
}

func (t *Table) dropJournalled(j *journal, topic string) {
	for _, old := range j.byTopic[topic] {
		t.noteBytes -= old.bytes
	}
	delete(j.byTopic, topic)
}

func (j *journal) sizeOf(m *wire.Message) limits.Bytes {
	text := len(m.Payload) + len(m.Classes[0].Topic()) + len(m.SourceGUID) + len(m.SourceDes)
	return limits.Bytes(journalledBytes + text + pathBytes*len(j.fields))
}

// canKeep reports whether the members may read a message later.
func (t *Table) canKeep(j *journal, m *wire.Message) bool {
	ordinary := len(m.Classes) == 1 && m.IsForAll() && len(m.Payload) < where.LargePayload
	return ordinary && len(j.members) >= fewWatches && t.hasRoomForNotes(j.sizeOf(m))
}

// updateJournal follows an offer. A message that is not kept has gone to every
// member, and each has first read all that the journal has of its classes.
func (t *Table) updateJournal(j *journal, o *offer, keep bool) {
	j.differ = nil
	if !keep || len(j.members) == 0 {
		for _, c := range o.Classes {
			t.dropJournalled(j, c.Topic())
		}
		return
	}
	added := journalled{number: t.samples.offered, bytes: j.sizeOf(&o.Message)}
	for path := range j.fields {
		if o.Reading.Fields.Mentions(path) {
			added.latest = append(added.latest, path)
		}
	}
	if added.latest == nil {
		return
	}
	added.message = new(o.Clone())
	topic := added.message.Classes[0].Topic()
	var entries []journalled
	for _, old := range j.byTopic[topic] {
		old.latest = slices.DeleteFunc(old.latest, o.Reading.Fields.Mentions)
		if len(old.latest) > 0 {
			entries = append(entries, old)
		} else {
			t.noteBytes -= old.bytes
		}
	}
	if j.byTopic == nil {
		j.byTopic = map[string][]journalled{}
	}
	j.byTopic[topic] = append(entries, added)
	t.noteBytes += added.bytes
}

// eachMerge visits those of a pending wait's conditions that are in a journal.
func (t *Table) eachMerge(w *Wait, visit func(condition int, j *journal, m *journalMember)) {
	if len(t.journals) == 0 || w.state != pending {
		return
	}
	for i := range w.detail.watches {
		x := &w.detail.watches[i]
		if j := t.journals[x.bucket]; j != nil && j.members[x] != nil {
			visit(i, j, j.members[x])
		}
	}
}

// catchUp gives w's merges what the journals have of some classes, and reports
// whether w remembers more for it. Reading a message again does no harm.
func (t *Table) catchUp(w *Wait, classes []class.Class) (grew bool) {
	if w.hasBacklog() { // it is given every message, in its turn
		return false
	}
	t.eachMerge(w, func(condition int, j *journal, m *journalMember) {
		for _, c := range classes {
			grew = t.readJournal(m, condition, j.byTopic[c.Topic()]) || grew
		}
	})
	return grew
}

// catchUpWholly is catchUp for every class.
func (t *Table) catchUpWholly(w *Wait) {
	t.eachMerge(w, t.readWholeJournal)
}

func (t *Table) readWholeJournal(condition int, j *journal, m *journalMember) {
	if !m.wait.hasBacklog() { // or else those messages are in it
		for _, entries := range j.byTopic {
			t.readJournal(m, condition, entries)
		}
	}
	m.after = t.samples.offered
}

// regrantJournals has w read under its earlier grants what came under those, if
// the new ones would show it anything else.
func (t *Table) regrantJournals(w *Wait, grants match.Grants) {
	t.eachMerge(w, func(condition int, j *journal, m *journalMember) {
		if j.readsDifferently(m.grants, grants) {
			t.readWholeJournal(condition, j, m)
		}
		m.grants = grants
	})
}

func (j *journal) readsDifferently(earlier, later match.Grants) bool {
	pair := [2]match.Grants{earlier, later}
	differ, known := j.differ[pair]
	if known || earlier == later {
		return differ
	}
	for _, entries := range j.byTopic {
		c := entries[0].message.Classes[0]
		differ = differ || earlier.MayReceive(c) != later.MayReceive(c)
	}
	if j.differ == nil {
		j.differ = map[[2]match.Grants]bool{}
	}
	j.differ[pair] = differ
	return differ
}

func (t *Table) readJournal(m *journalMember, condition int, entries []journalled) (grew bool) {
	w := m.wait
	before := sizeOf(w.detail)
	for _, e := range entries {
		if e.number > m.after {
			var earlier match.Offered
			earlier.Start(e.message, false)
			earlier.ShowTo(m.grants)
			w.detail.Learn(condition, &earlier)
		}
	}
	return t.recharge(w, before)
}

// skipJournals keeps from w the messages so far, which a missed one may have outdated.
func (t *Table) skipJournals(w *Wait) {
	t.eachMerge(w, func(_ int, _ *journal, m *journalMember) { m.after = t.samples.offered })
}

// mergedFields returns what a merge knows of the class of a sample, and otherwise nil.
func (t *Table) mergedFields(w *Wait, condition int, s *sample) where.Verdicts {
	if !w.detail.Conditions[condition].Merge {
		return nil
	}
	classes := match.Receivable(t.grants(w.requester()), s.Classes())
	t.catchUp(w, classes)
	return w.detail.Fields(condition, classes)
}
