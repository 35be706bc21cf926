package table

// This file finds the conditions that a message's from matters to. Many waits
// often have the same from, such as "state":"running", and a class need pass it
// only once for each of them.

import (
	"container/list"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// fromIndex holds the from tests of one bucket's watches.
type fromIndex struct {
	index  where.Index[*fromGroup]
	groups map[fromKey]*fromGroup
}

type fromKey struct {
	tests string // as JSON
	whole bool   // they are all of from, and not just the gate of a merge
}

// A fromGroup is the watches of a bucket that have the same from.
type fromGroup struct {
	fromKey
	entry   where.Entry[*fromGroup]
	where   where.Tests
	members list.List // of *fromMember, by rising number

	// told has, for some messages' classes, the number up to which the members
	// know that they have passed. It has no more entries than there were members.
	told map[string]uint64
}

type fromMember struct {
	wait   *Wait
	group  *fromGroup
	place  *list.Element
	number uint64
}

const (
	// fromBytes is the memory of a from that has a group and a bucket to itself.
	fromBytes = 640
	// toldBytes is the memory of an entry of told, beside its text.
	toldBytes = 64
	// fewWatches is how many waits are quicker to visit than to keep notes for.
	fewWatches = 8
)

func (t *Table) watchFrom(w *Wait, x *watch, tests where.Tests, whole bool) {
	all := t.froms[x.bucket]
	if all == nil {
		all = &fromIndex{groups: map[fromKey]*fromGroup{}}
		t.froms[x.bucket] = all
	}
	spelt, _ := tests.MarshalJSON() // it never fails
	key := fromKey{string(spelt), whole}
	g := all.groups[key]
	if g == nil {
		g = &fromGroup{fromKey: key, where: tests}
		g.entry.Value = g
		all.groups[key] = g
		all.index.Add(&g.entry, &g.where)
	}
	t.joined++
	m := &fromMember{wait: w, group: g, number: t.joined}
	m.place = g.members.PushBack(m)
	t.fromMembers[x] = m
}

func (t *Table) unwatchFrom(x *watch) {
	m := t.fromMembers[x]
	if m == nil {
		return
	}
	delete(t.fromMembers, x)
	g, all := m.group, t.froms[x.bucket]
	g.members.Remove(m.place)
	if g.members.Len() > 0 {
		return
	}
	for classes := range g.told {
		t.noteBytes -= limits.Bytes(toldBytes + len(classes))
	}
	all.index.Remove(&g.entry)
	delete(all.groups, g.fromKey)
	if len(all.groups) == 0 {
		delete(t.froms, x.bucket)
	}
}

// retellFrom is for a wait that may have forgotten that a class has passed from.
func (t *Table) retellFrom(d *detail) {
	for i := range d.watches {
		if m := t.fromMembers[&d.watches[i]]; m != nil {
			t.joined++
			m.number = t.joined
			m.group.members.MoveToBack(m.place)
		}
	}
}

// untold yields the waits that may not know that these classes have passed.
func (g *fromGroup) untold(classes string, yield func(*Wait)) {
	told := g.told[classes]
	for e := g.members.Back(); e != nil; e = e.Prev() {
		m := e.Value.(*fromMember)
		if m.number <= told {
			return
		}
		yield(m.wait)
	}
}

// noteTold records that the members up to a number have been given the message.
func (t *Table) noteTold(g *fromGroup, o *offer, upTo uint64) {
	if !g.whole || g.members.Len() < fewWatches || !o.IsForAll() || !g.where.Hold(&o.Reading.Fields) {
		return
	}
	classes, unsaved := nameOf(o.Classes), false
	g.untold(classes, func(w *Wait) { unsaved = unsaved || w.Durable() && w.detail.unsaved > 0 })
	if unsaved { // the next such message must await the disk too
		return
	}
	if _, known := g.told[classes]; !known {
		size := limits.Bytes(toldBytes + len(classes))
		if len(g.told) >= g.members.Len() || !t.hasRoomForNotes(size) {
			return
		}
		t.noteBytes += size
	}
	if g.told == nil {
		g.told = map[string]uint64{}
	}
	g.told[strings.Clone(classes)] = upTo
}

// nameOf joins the topics of a message's classes.
func nameOf(classes []class.Class) string {
	name := classes[0].Topic()
	for _, c := range classes[1:] {
		name += "\x00" + c.Topic()
	}
	return name
}
