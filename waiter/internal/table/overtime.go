package table

// A condition over time is indexed by its where like any other. This file finds
// the waits to which a message matters although it fails that.

import (
	"slices"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// overTime stands beside the buckets, so that other waits pay nothing for it.
type overTime struct {
	stakes      match.Stakes // by slot
	froms       map[*bucket]*fromIndex
	fromMembers map[*watch]*fromMember
	journals    map[*bucket]*journal
	backlogged  map[*Wait]bool // their stakes are not known until they have caught up
	joined      uint64         // the greatest number of a fromMember
	noteBytes   limits.Bytes   // of the journals, and of what from groups have been told
}

func newOverTime() overTime {
	return overTime{
		froms:       map[*bucket]*fromIndex{},
		fromMembers: map[*watch]*fromMember{},
		journals:    map[*bucket]*journal{},
		backlogged:  map[*Wait]bool{},
	}
}

// noteShare is the part of limits.max_wait_bytes that notes may take besides.
const noteShare = 16

func (t *Table) hasRoomForNotes(size limits.Bytes) bool {
	return t.noteBytes+size <= t.Limits.MaxWaitBytes/noteShare
}

// watchOverTime returns the tests by which to index a condition that has its bucket.
func (t *Table) watchOverTime(w *Wait, condition int) *where.Tests {
	d := w.detail
	c := &d.Conditions[condition]
	if c.MindsFailures() {
		d.Enter(condition, &t.stakes, w.slot)
	}
	if c.Merge {
		return new(t.watchMerge(w, condition))
	}
	if c.From != nil {
		t.watchFrom(w, &d.watches[condition], c.From, true)
	}
	return &c.Where
}

// watchBacklog has w given every message until its backlog is closed, if it needs that.
func (t *Table) watchBacklog(w *Wait) {
	if slices.ContainsFunc(w.detail.Conditions, func(c wire.Condition) bool { return c.MindsFailures() }) {
		t.catchUpWholly(w)
		t.backlogged[w] = true
	}
}

// findStakes considers the waits that must have m whatever its payload.
func (t *Table) findStakes(m *wire.Message, o *offer) {
	if t.stakes.Len() > 0 {
		for _, c := range m.Classes {
			t.stakes.Each(c.Topic(), func(slot int32) { o.consider(t.slots[slot]) })
		}
	}
	if len(t.backlogged) > 0 {
		for w := range t.backlogged {
			o.consider(w)
		}
	}
}

// A journalUpdate is what an offer must do to a journal afterwards.
type journalUpdate struct {
	*journal
	keep bool
}

// findOverTime considers the waits of a bucket whose from or merge needs m. With
// preview it reads no large payload.
func (t *Table) findOverTime(b *bucket, m *wire.Message, o *offer, preview bool) {
	if all := t.froms[b]; all != nil {
		visit := func(g *fromGroup) {
			o.froms = append(o.froms, g)
			g.untold(nameOf(m.Classes), o.consider)
		}
		if preview {
			all.index.Preview(&m.Reading.Fields, visit)
		} else {
			all.index.Find(&m.Reading.Fields, visit)
		}
	}
	if j := t.journals[b]; j != nil {
		keep := t.canKeep(j, m)
		o.journals = append(o.journals, journalUpdate{j, keep})
		if !keep {
			for _, member := range j.members {
				o.consider(member.wait)
			}
		}
	}
}

// takeNotes follows an offer that began when joined was the greatest number of a fromMember.
func (t *Table) takeNotes(o *offer, joined uint64) {
	for _, g := range o.froms {
		t.noteTold(g, o, joined)
	}
	for _, update := range o.journals {
		t.updateJournal(update.journal, o, update.keep)
	}
}
