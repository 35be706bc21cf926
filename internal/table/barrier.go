package table

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A barrier exists while it has members.
type barrier struct {
	name    class.Class
	parties int
	members []*Wait // in order of arrival
}

func (t *Table) join(now time.Duration, w *Wait) {
	terms := &w.detail.terms
	b := t.barriers[terms.Barrier]
	if b == nil {
		b = &barrier{name: terms.Barrier, parties: terms.Parties}
		t.barriers[b.name] = b
	}
	b.members = append(b.members, w)
	t.release(now, b)
}

func (t *Table) leave(w *Wait) {
	b := t.barriers[w.detail.terms.Barrier]
	if i := slices.Index(b.members, w); i == 0 { // a release takes members from the front
		b.members[0], b.members = nil, b.members[1:]
	} else {
		b.members = slices.Delete(b.members, i, i+1)
	}
	if len(b.members) == 0 {
		delete(t.barriers, b.name)
	}
}

// present returns the members that count: those who could hear the release now.
func (t *Table) present(b *barrier) []*Wait {
	return slices.DeleteFunc(slices.Clone(b.members), func(w *Wait) bool {
		return w.owner.presence != Connected && t.world.Audience(w.inbox.topic) != Connected
	})
}

// Arrived returns how many members of a barrier count towards its release.
func (t *Table) Arrived(name class.Class) int {
	if b := t.barriers[name]; b != nil {
		return len(t.present(b))
	}
	return 0
}

func (t *Table) release(now time.Duration, b *barrier) {
	if len(b.members) < b.parties {
		return
	}
	for round := range slices.Chunk(t.present(b), b.parties) {
		if len(round) < b.parties {
			return
		}
		ids := make([]string, len(round))
		for i, w := range round {
			ids[i] = w.id
		}
		value, _ := json.Marshal(ids) // strings always marshal
		match := &wire.Match{Value: wire.Value{JSON: value}, Classes: []class.Class{b.name}}
		for _, w := range round {
			t.End(now, w, wire.Reply{Status: wire.Matched, Match: match})
		}
	}
}

// releaseAll is for when someone has come back, and may complete a barrier.
func (t *Table) releaseAll(now time.Duration) {
	for _, b := range t.barriers {
		t.release(now, b)
	}
}
