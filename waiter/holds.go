package waiter

// This file joins package hold to the table of waits and to the store. All of it
// runs with the table held, unless it takes that itself.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// holds are the waiter's locks and queues. Its lock guards them.
type holds struct {
	*hold.Registry
	store holdStore // nil without data_dir

	requests map[*table.Wait]*hold.Request
	waits    map[*hold.Request]*table.Wait
	unarmed  []*table.Wait // requests whose "armed" follows the next write

	collectors map[*hold.Queue]*collector
	standing   map[*table.Wait]*collector
}

func (w *Waiter) initHolds() {
	w.holds = holds{
		Registry:   hold.New(holdWorld{w}, &w.Settings().Limits),
		requests:   map[*table.Wait]*hold.Request{},
		waits:      map[*hold.Request]*table.Wait{},
		collectors: map[*hold.Queue]*collector{},
		standing:   map[*table.Wait]*collector{},
	}
	if w.store != nil {
		w.holds.store = &inDataDir{Store: w.store, queues: map[hold.QueueID]*store.Queue{}}
	}
	if w.catching != nil {
		w.holds.HeardUpTo(0, 0)
	}
	w.table.Claims = w.claimStanding
}

// holdWorld answers the registry's questions.
type holdWorld struct{ *Waiter }

func (w holdWorld) Present(req *hold.Request) bool { return w.table.Present(w.holds.waits[req]) }
func (w holdWorld) Wall() time.Time                { return time.Now() }

func (w holdWorld) Shown(q *hold.Queue, job *hold.Job) *wire.Match {
	return w.table.ShownJob(q.User, &q.Terms, job.Condition, job.Match)
}

// startHolds resumes the holds and queues that the store had.
func (w *Waiter) startHolds(contents *store.Contents, parser wire.Parser) error {
	if w.holds.store == nil {
		return nil
	}
	stored, err := w.holds.store.Load(contents)
	if err != nil {
		return err
	}
	stored.Terms = func(request []byte) (wire.Terms, error) {
		wait, err := parser.Wait(request)
		if err != nil {
			return wire.Terms{}, err
		}
		return wait.Terms, nil
	}
	now := w.lock()
	if err := w.holds.Restore(now, stored); err != nil {
		w.mu.Unlock()
		return err
	}
	for q := range w.holds.Queues() {
		w.addCollector(q)
		if w.missesWhileStopped() || remembers(&q.Terms) {
			w.holds.Miss(q)
		}
	}
	w.reportOrphans(stored.Queues)
	w.reviewHolds(now)
	w.unlockAndDeliver()
	return nil
}

// reportOrphans counts the stored jobs whose queue is not known any more, and which are dropped.
func (w *Waiter) reportOrphans(stored []hold.QueueID) {
	known := map[hold.QueueID]bool{}
	for q := range w.holds.Queues() {
		known[q.ID] = true
	}
	for _, id := range stored {
		if jobs := w.holds.store.Len(id); !known[id] {
			w.stats.Drops[stats.DiskFailure].Add(int64(jobs))
			w.log.Error("dropped jobs whose queue data_dir no longer has", "jobs", jobs)
		}
	}
}

// missesWhileStopped is false for the embedded broker, which stops with the waiter.
func (w *Waiter) missesWhileStopped() bool {
	_, independent := w.broker.(link.Independent)
	return independent || w.remote != nil
}

// reviewHolds holds locks and queues to the settings of the moment.
func (w *Waiter) reviewHolds(now time.Duration) {
	settings := w.Settings()
	w.holds.Limits = &settings.Limits
	w.holds.Revoke(func(user, clientID string, lock class.Class) bool {
		terms := wire.Terms{Mode: wire.Lock, Claim: &wire.Claim{Lock: lock}}
		return settings.Access.Admits(user) && settings.authorize(user, clientID, &terms) == nil
	})
	for q := range w.holds.Queues() {
		if !settings.Access.Admits(q.User) {
			w.holds.Close(now, q)
		} else if err := w.collect(now, w.holds.collectors[q], false); err != nil {
			w.noteDeafQueue(q, err)
		}
	}
}

// holdsUnsettled reports whether settleHolds has anything to do.
func (w *Waiter) holdsUnsettled() bool {
	return w.table.Noticed() || w.holds.Eventful() || len(w.holds.unarmed) > 0
}

// settleHolds passes on what has happened in the table and in the registry, until
// neither has more for the other. The result's acknowledgement follows what that wrote.
func (w *Waiter) settleHolds(now time.Duration) (written link.Receipt) {
	for w.holdsUnsettled() {
		jobs := w.takeNotices(now, link.Receipt{})
		jobs.Commit()
		effects := w.holds.Take(now)
		w.actOn(now, &effects)

		unarmed := w.holds.unarmed
		w.holds.unarmed = nil
		if !effects.Changes.Empty() || len(unarmed) > 0 {
			granted := effects.Granted
			written.After(w.holds.store.Write(effects.Changes, func() { w.announce(unarmed, granted) }))
		}
	}
	return written
}

// takeNotices adds the jobs among them to what r commits.
func (w *Waiter) takeNotices(now time.Duration, r link.Receipt) link.Receipt {
	for _, n := range w.table.TakeNotices() {
		if req := w.holds.requests[n.Wait]; req != nil {
			delete(w.holds.requests, n.Wait)
			delete(w.holds.waits, req)
			w.holds.Withdraw(now, req)
		}
		switch c := w.holds.standing[n.Wait]; {
		case c == nil:
		case n.Ended:
			w.collectorEnded(now, c, &n.Reply)
		case c.Closed():
		case n.Reply.Match != nil:
			w.storeJob(c.Queue, &n.Reply, &r)
		case !w.suspended || w.missesWhileStopped():
			w.holds.Miss(c.Queue)
		}
	}
	return r
}

func (w *Waiter) actOn(now time.Duration, effects *hold.Effects) {
	for _, req := range effects.Cancelled {
		if wait := w.holds.waits[req]; wait != nil {
			w.table.End(now, wait, wire.Reply{Status: wire.Cancelled})
		}
	}
	for _, h := range effects.Granted { // a short timeout must not run out on the disk's time
		req := h.Request()
		w.holds.waits[req].Extend(now + max(req.Lease, wire.DefaultLease))
	}
	w.stats.HoldsLapsed.Add(int64(len(effects.Lapsed)))
	for _, fence := range effects.Recalled {
		if broker, ok := w.broker.(link.Fencing); ok {
			broker.Lapsed(fence)
		}
	}
	w.stats.JobsFinished.Add(int64(effects.Finished))
	for _, loss := range effects.Lost {
		w.reportLoss(loss)
	}
	for _, q := range effects.Closed {
		w.removeCollector(now, q)
	}
	for _, read := range effects.Reads {
		if !w.isClosing() {
			w.workers.Go(func() { w.readJobs(read) })
		}
	}
}

// announce sends the replies that have waited for a write.
func (w *Waiter) announce(unarmed []*table.Wait, granted []*hold.Hold) {
	if len(unarmed)+len(granted) == 0 {
		return
	}
	now := w.lock()
	for _, wait := range unarmed {
		w.table.Confirm(now, wait)
	}
	for _, h := range granted {
		if req := h.Request(); req != nil {
			w.stats.HoldsGiven.Add(1)
			w.table.Give(now, w.holds.waits[req], w.holds.Confirm(now, h))
		}
	}
	w.unlockAndDeliver()
	w.broker.Flush()
}

func (w *Waiter) claimStanding(now time.Duration, wait *table.Wait) (s table.ClaimStanding) {
	if req := w.holds.requests[wait]; req != nil {
		s.Reason = reason.Reason{w.holds.Obstacle(now, req)}
	}
	if c := w.holds.standing[wait]; c != nil {
		s.Jobs = w.holds.store.Len(c.ID)
		s.Reason = reason.Reason{{Kind: reason.JobsStored, Count: c.Held(), Of: s.Jobs}}
	}
	return s
}

// addHoldSizes counts what locks and queues have.
func (w *Waiter) addHoldSizes(size *stats.Size) {
	size.Holds, size.Queues = w.holds.Holds(), len(w.holds.collectors)
	for q := range w.holds.collectors {
		size.Jobs += w.holds.store.Len(q.ID)
	}
}
