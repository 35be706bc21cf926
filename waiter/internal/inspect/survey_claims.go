package inspect

// This file gathers each lock and queue for the console, with who holds it and who waits for it.

import (
	"cmp"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// mostClaimants is how many holds, and how many requests, are shown with one lock or queue.
const mostClaimants = 20

// A sharedName is that of a lock, or of one user's queue.
type sharedName struct{ lock, user, queue string }

// sharedByName has the locks and queues that a survey has come across.
type sharedByName map[sharedName]*wire.Shared

func (all sharedByName) of(lock, user, queue string) *wire.Shared {
	if lock != "" {
		user = ""
	}
	name := sharedName{lock, user, queue}
	if all[name] == nil {
		all[name] = &wire.Shared{Lock: lock, User: user, Queue: queue}
	}
	return all[name]
}

// addWait takes a queue's standing wait, or a request for a slot or a job.
func (all sharedByName) addWait(d *description) {
	shared := all.of(d.Claim.Lock.String(), d.user, d.Claim.Queue)
	if d.IsQueue() {
		shared.Jobs = new(d.claim.Jobs)
		for i := range d.Conditions {
			shared.Conditions = append(shared.Conditions, d.Conditions[i].Describe())
		}
		return
	}
	shared.Slots = d.Claim.Slots
	shared.Waiting++
	shared.Requests = append(shared.Requests, wire.Claimant{
		ID: d.id, User: d.user, ReplyTo: d.replyTo, Worker: d.Claim.Worker, Age: wire.InSeconds(d.at - d.ref.Since),
	})
}

// addHolds adds the holds, and the queues that have no standing wait.
func (v *Viewer) addHolds(all sharedByName) {
	for _, q := range v.deafQueues(&wire.List{}) {
		shared := all.of("", q.User, q.Queue)
		shared.Conditions, shared.Trouble = q.Conditions, q.Reason
	}
	for from, last := 0, false; !last; from += scanStride {
		var stride []placedHold
		stride, last = v.copyHolds(from)
		for _, h := range stride {
			shared := all.of(h.Lock, h.User, h.Queue)
			shared.Slots = h.Slots
			shared.Held++
			shared.Holds = append(shared.Holds, h.Held)
		}
	}
}

// selectedBy returns those that s selects in order of name, with their oldest holds and requests.
func (all sharedByName) selectedBy(s *search.Search) (found []*wire.Shared) {
	for _, shared := range all {
		if !s.Empty() && !findsShared(s, shared) {
			continue
		}
		slices.SortFunc(shared.Holds, func(a, b wire.Held) int { return cmp.Compare(a.Fence, b.Fence) })
		slices.SortStableFunc(shared.Requests, func(a, b wire.Claimant) int { return cmp.Compare(b.Age, a.Age) })
		shared.Holds = shared.Holds[:min(shared.Held, mostClaimants)]
		shared.Requests = shared.Requests[:min(shared.Waiting, mostClaimants)]
		found = append(found, shared)
	}
	slices.SortFunc(found, func(a, b *wire.Shared) int {
		return cmp.Or(
			wire.ExactFirst(a.Lock+a.Queue == s.Text(), b.Lock+b.Queue == s.Text()),
			strings.Compare(a.Lock+a.Queue, b.Lock+b.Queue),
			strings.Compare(a.Lock, b.Lock),
			strings.Compare(a.User, b.User))
	})
	return found
}

func findsShared(s *search.Search, shared *wire.Shared) bool {
	row := searched{texts: []string{shared.Lock, shared.Queue, shared.User, shared.Trouble}}
	row.addIf(shared.Lock != "", "lock")
	row.addIf(shared.Queue != "", "queue")
	for _, c := range shared.Conditions {
		row.addCondition(c)
	}
	for _, h := range shared.Holds {
		row.texts = append(row.texts, cmp.Or(h.Worker, h.ID, h.ReplyTo), h.User, h.Fence.String())
	}
	for _, r := range shared.Requests {
		row.texts = append(row.texts, cmp.Or(r.Worker, r.ID, r.ReplyTo), r.User)
	}
	return s.FindsWith(row.tests, row.texts...)
}
