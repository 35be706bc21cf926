package inspect

import (
	"cmp"
	"iter"
	"slices"
	"sync"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// Each user has its own recent outcomes, so that a busy one cannot push out
// another's. With many users, each has fewer.
const (
	recentOutcomes = 128
	fewestRecent   = 2
	recentForAll   = 4096
)

// A History is what is remembered of the waits that have ended. The zero value is
// empty. It is safe for concurrent use.
type History struct {
	mu        sync.Mutex
	totals    stats.Outcomes
	noted     uint64
	users     map[string]*userHistory
	ofRemoved [len(stats.Endings)]uint64 // the totals of users who are gone
	halved    int                        // how often the room of each user has been
}

type userHistory struct {
	totals   [len(stats.Endings)]uint64
	recent   []ending // a ring
	next     int      // in recent
	unstored int      // of the events being noted
}

func (h *History) room() int { return recentOutcomes >> h.halved }

func (h *History) of(user string) *userHistory {
	if u := h.users[user]; u != nil {
		return u
	}
	if h.users == nil {
		h.users = map[string]*userHistory{}
	}
	h.users[user] = &userHistory{}
	if len(h.users)*h.room() > recentForAll && h.room() > fewestRecent {
		h.halved++
		for _, u := range h.users {
			u.shrink(h.room())
		}
	}
	return h.users[user]
}

// KeepOnly forgets the users who are not listed.
func (h *History) KeepOnly(listed func(user string) bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for name, u := range h.users {
		if listed(name) {
			continue
		}
		for i, n := range u.totals {
			h.ofRemoved[i] += n
		}
		delete(h.users, name)
	}
}

func (u *userHistory) shrink(room int) {
	oldestFirst := slices.Concat(u.recent[u.next:], u.recent[:u.next])
	u.recent = slices.Clone(oldestFirst[max(0, len(oldestFirst)-room):])
	u.next = len(u.recent) % room
}

// place returns where the next ending goes, which is that of the oldest once there is no more room.
func (u *userHistory) place(room int) *ending {
	if u.next == len(u.recent) {
		u.recent = append(u.recent, ending{})
	}
	e := &u.recent[u.next]
	u.next = (u.next + 1) % room
	return e
}

// Note remembers the waits that ended among the latest events. The caller holds
// the table too, so what a large batch would overwrite at once is only counted.
func (h *History) Note(events []table.Event) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for e, u := range h.endings(events) {
		h.totals.Add(e.Reply.Status, e.Waited)
		u.unstored++
		status := slices.Index(stats.Endings[:], cmp.Or(e.Reply.Status, stats.Dropped))
		u.totals[status]++
	}
	for e, u := range h.endings(events) {
		h.noted++
		u.unstored--
		if u.unstored < h.room() {
			r := u.place(h.room())
			r.set(e.Wait, &e.Reply)
			r.number, r.at, r.waited = h.noted, e.Wait.Since()+e.Waited, e.Waited
		}
	}
}

// endings yields the events that end a wait, each with the history of its user.
func (h *History) endings(events []table.Event) iter.Seq2[*table.Event, *userHistory] {
	return func(yield func(*table.Event, *userHistory) bool) {
		var (
			user string
			u    *userHistory
		)
		for i := range events {
			e := &events[i]
			if !e.Ended {
				continue
			}
			if u == nil || e.Wait.User() != user {
				user = e.Wait.User()
				u = h.of(user)
			}
			if !yield(e, u) {
				return
			}
		}
	}
}

// Totals counts the waits that have ended since the start.
func (h *History) Totals() stats.Outcomes {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.totals
}

// Recent returns the latest outcomes, the newest first, and counts all since the start.
func (v *Viewer) Recent() (latest []wire.Outcome, totals map[wire.Status]uint64) {
	endings, counts := v.source.History().copyRecent(v.user, v.rights.Admin())
	latest, totals = []wire.Outcome{}, map[wire.Status]uint64{}
	for i, status := range stats.Endings {
		totals[status] = counts[i]
	}
	now := v.source.Now()
	for _, e := range endings {
		o := v.spellEnding(&e)
		o.Number, o.Waited, o.Ago = e.number, wire.InSeconds(e.waited), wire.InSeconds(now-e.at)
		latest = append(latest, o)
	}
	return latest, totals
}

func (h *History) copyRecent(user string, everyones bool) (latest []ending, counts [len(stats.Endings)]uint64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if everyones {
		counts = h.ofRemoved
	}
	var all []*ending
	for name, u := range h.users {
		if !everyones && name != user {
			continue
		}
		for i, n := range u.totals {
			counts[i] += n
		}
		for i := range u.recent {
			all = append(all, &u.recent[i])
		}
	}
	slices.SortFunc(all, func(a, b *ending) int { return cmp.Compare(b.number, a.number) })
	for _, e := range all[:min(len(all), recentOutcomes)] {
		latest = append(latest, e.clone())
	}
	return latest, counts
}
