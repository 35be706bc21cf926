package waiter

import (
	"cmp"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// lock takes the table, and returns the time at which the caller's work happens.
func (w *Waiter) lock() time.Duration {
	w.mu.Lock()
	now := w.now()
	if w.timerAt > 0 && now-w.timerAt > stallGrace {
		w.noteStall(now)
	}
	return now
}

// unlockAndDeliver releases the table, and then acts on what happened to it. It returns
// the commit that will make that durable, if anything has to be.
func (w *Waiter) unlockAndDeliver() *store.Commit { return w.unlockAndDeliverFor(new(link.Receipt)) }

// unlockAndDeliverFor also makes r follow the replies that go into stored queues.
func (w *Waiter) unlockAndDeliverFor(r *link.Receipt) *store.Commit {
	if w.holdsUnsettled() {
		w.settleHolds(w.now())
	}
	if w.table.Empty() == w.occupied.Load() {
		w.occupied.Store(!w.table.Empty())
	}
	w.setTimer()
	if w.catching != nil && w.catchUp == nil && w.graceEnd == 0 && w.awaitsCatchUp() {
		w.askToCatchUp()
	}
	w.askBridgesToCatchUp()
	if !w.table.Eventful() {
		w.mu.Unlock()
		return nil
	}
	w.sending.Lock()
	w.sent = w.table.Take(w.sent)
	if w.remote != nil {
		w.unsubscribe(w.sent)
	}
	w.history.Note(w.sent)
	w.mu.Unlock()
	commit, behind, unheard := w.deliver(w.sent, r)
	w.sent = table.Recycle(w.sent)
	w.sending.Unlock()

	if behind != nil || unheard != nil {
		w.holdBack(behind, unheard)
	}
	return commit
}

// deliver also returns the follows whose readers are behind, or are not there.
// The caller holds the sending lock.
func (w *Waiter) deliver(events []table.Event, r *link.Receipt) (commit *store.Commit, behind, unheard []*table.Wait) {
	for i := range events {
		e := &events[i]
		switch {
		case e.Entry != nil:
			e.Tell(&w.stored)
		case e.Durable:
			commit = cmp.Or(w.deliverDurable(e), commit)
		case e.Reply.Status == "":
			w.log.Debug("dropped a wait that nobody is left to hear of", "id", e.Reply.ID, "reply_to", e.To.Topic)
		default:
			switch result := w.send(e.To, &e.Reply, false); {
			case e.Reply.Seq == 0:
			case result == link.Behind:
				behind = append(behind, e.Wait)
			case result == link.Unheard:
				unheard = append(unheard, e.Wait)
			}
		}
		if !e.Expired { // a publish that only happened to notice a deadline need not wait
			r.AfterAll(&w.stored)
		}
		w.stored = link.Receipt{}
	}
	return commit, behind, unheard
}

// holdBack interrupts or pauses follows, which must never skip a match and go on.
func (w *Waiter) holdBack(behind, unheard []*table.Wait) {
	now := w.lock()
	for _, wait := range unheard {
		w.table.InterruptWait(now, wait)
	}
	for _, wait := range behind {
		switch paused, restart := w.table.ReaderIsBehind(now, wait); {
		case !paused:
			w.interruptForSlowReader(now, wait)
		case restart:
			w.startWorker(wait)
		}
	}
	w.unlockAndDeliver()
}

// interruptForSlowReader is called with the table held. No follow is durable.
func (w *Waiter) interruptForSlowReader(now time.Duration, follow *table.Wait) {
	const why = "its reader was too slow, or away for too long, and too many matches were unread"
	if !follow.Pending() {
		return
	}
	w.log.Warn("interrupted a follow because its reader was too slow", "reply_to", follow.ReplyTo(), "id", follow.ID())
	w.table.EndInterrupted(now, follow, why)
}

// send hands a wait's reply to this process's listeners, or else to the broker. A
// durable wait can be collected either way, so its replies go to both.
// The caller holds the sending lock.
func (w *Waiter) send(to link.Address, reply *wire.Reply, durable bool) link.SendResult {
	if listeners := w.listeners[to.Topic]; len(listeners) > 0 {
		result := link.Queued
		for _, l := range listeners {
			if l.user == to.User || w.Settings().Access.Open() {
				result = max(result, l.hear(reply.Encode(nil, to.MaxReply), to.Sources(nil, reply), *reply))
			}
		}
		if !durable {
			return result
		}
	}
	return w.sendToBroker(to, reply, &w.stored, durable)
}

func (w *Waiter) sendToBroker(to link.Address, reply *wire.Reply, r *link.Receipt, durable bool) link.SendResult {
	result := w.broker.Send(to, reply, r)
	switch {
	case result != link.Unheard, durable: // a durable outcome waits to be collected
	case reply.Status == wire.Cancelled: // as by the will of a client that has died
		w.log.Debug("nobody is left to hear of a cancelled wait", "reply_to", to.Topic, "id", reply.ID)
	default:
		w.stats.Drops[stats.NoSubscriber].Add(1)
		w.log.Warn("nobody subscribes to a reply's topic", "reply_to", to.Topic, "id", reply.ID, "status", reply.Status)
	}
	return result
}

// answer sends a reply that is no event of a wait, and so no listener's concern.
// If the request has caused a commit, the reply follows that.
func (w *Waiter) answer(r *request, reply wire.Reply, after *store.Commit) (sent link.Receipt) {
	switch {
	case r.result != nil:
		*r.result = reply
	case after == nil:
		w.sendAnswer(r.to, &reply, &sent)
	default:
		to := ownAddress(r.to)
		w.store.Apply(&store.Batch{Then: func(error) {
			w.sendAnswer(to, &reply, new(link.Receipt))
			w.broker.Flush()
		}})
	}
	return sent
}

func (w *Waiter) sendAnswer(to link.Address, reply *wire.Reply, r *link.Receipt) {
	w.sending.Lock()
	defer w.sending.Unlock()
	w.sendToBroker(to, reply, r, false)
}
