package table

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

// A barrier exists while it has members.
type barrier struct {
	name    class.Class
	parties int
	members []*Wait // in order of arrival

	arrived   int // as counted at countedAt, for the reasons of members that time out together
	countedAt time.Duration
}

func (t *Table) join(now time.Duration, w *Wait) {
	terms := &w.detail.Terms
	b := t.barriers[terms.Barrier]
	if b == nil {
		b = &barrier{name: terms.Barrier, parties: terms.Parties}
		t.barriers[b.name] = b
	}
	b.members = append(b.members, w)
	group := w.share.replyGroup
	if t.members[group] == nil {
		t.members[group] = map[*Wait]bool{}
	}
	t.members[group][w] = true
	t.release(now, b)
}

func (t *Table) leave(w *Wait) {
	b := t.barriers[w.detail.Barrier]
	if i := slices.Index(b.members, w); i == 0 { // a release takes members from the front
		b.members[0], b.members = nil, b.members[1:]
	} else {
		b.members = slices.Delete(b.members, i, i+1)
	}
	if len(b.members) == 0 {
		delete(t.barriers, b.name)
	}
	group := w.share.replyGroup
	delete(t.members[group], w)
	if len(t.members[group]) == 0 {
		delete(t.members, group)
	}
}

// present returns the members that count: those who could hear the release now.
func (t *Table) present(b *barrier) []*Wait {
	return slices.DeleteFunc(slices.Clone(b.members), func(w *Wait) bool {
		return w.owner().presence != link.Connected && t.world.Audience(w.ReplyTo(), w.User()) != link.Connected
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

// releaseFor is for when someone has come back to a reply group, and may complete a barrier.
func (t *Table) releaseFor(now time.Duration, group *replyGroup) {
	var done map[*barrier]bool
	for w := range t.members[group] {
		if done == nil {
			done = map[*barrier]bool{}
		}
		if b := t.barriers[w.detail.Barrier]; !done[b] {
			done[b] = true
			t.release(now, b)
		}
	}
}

// barrierReason counts the members at most once a second, since thousands may time out in a row.
func (t *Table) barrierReason(now time.Duration, b *barrier) reason.Reason {
	if len(b.members) <= fewMembers || b.countedAt == 0 || now-b.countedAt >= time.Second {
		b.arrived, b.countedAt = len(t.present(b)), now
	}
	return reason.Reason{{Kind: reason.Arrived, Count: b.arrived, Of: b.parties}}
}

const fewMembers = 64
