package table

// This file has the waits that serve locks and queues. A request for a slot or a job
// has no conditions, and is given its outcome from outside. A queue is a follow that
// has no requester, and whose matches are not sent. Package hold decides the rest.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

// A Notice is something that happened to a wait which has a claim. With neither a
// match nor an end, it says that a queue may have missed a message.
type Notice struct {
	Wait  *Wait
	Ended bool
	Reply wire.Reply // how it ended, or else a queue's match, which may share its message's memory
}

// A ClaimStanding is how things stand for a wait that has a claim.
type ClaimStanding struct {
	Reason reason.Reason
	Jobs   int // of a queue
}

// Noticed reports whether TakeNotices has anything to return.
func (t *Table) Noticed() bool { return len(t.notices) > 0 }

// TakeNotices returns those since the last call, in order.
func (t *Table) TakeNotices() []Notice {
	notices := t.notices
	t.notices = nil
	return notices
}

// IsQueue reports whether w is a queue's standing wait.
func (w *Wait) IsQueue() bool { return w.detail != nil && w.detail.IsQueue() }

// stores reports whether what a message does to w must be on disk before that is acknowledged.
func (w *Wait) stores() bool { return w.Durable() || w.IsQueue() }

// AddQueue arms the standing wait of a user's queue, whatever the limits are, since
// queues have their own. It is ended by [Table.End] alone, and sends no reply.
func (t *Table) AddQueue(now time.Duration, user, name string, terms wire.Terms, unconfirmed bool) *Wait {
	t.Expire(now)
	terms.Claim, terms.Follow = &wire.Claim{Queue: name}, true
	owner := t.NewSharedClient(user)
	w := t.insert(&Request{Wait: wire.Wait{Terms: terms}, Client: owner, Unconfirmed: unconfirmed}, now)
	t.leaveIdleReplyGroup(owner)
	t.watch(w)
	t.listen(now, w)
	return w
}

// Present reports whether w's requester could hear an outcome now.
func (t *Table) Present(w *Wait) bool {
	return w.state == pending &&
		(w.owner().presence == link.Connected || t.world.Audience(w.ReplyTo(), w.User()) == link.Connected)
}

// Extend keeps w from timing out before until.
func (w *Wait) Extend(until time.Duration) {
	if w.deadline != 0 {
		w.deadline = max(w.deadline, until)
	}
}

// Give ends a request with its hold, after any "armed" that it is owed.
func (t *Table) Give(now time.Duration, w *Wait, outcome wire.Reply) {
	t.releaseArmed(now, w)
	t.End(now, w, outcome)
}

// ShownJob returns a match of a user's queue without the classes that the user may
// no longer receive, or nil if it would not have matched then.
func (t *Table) ShownJob(user string, terms *wire.Terms, condition string, m *wire.Match) *wire.Match {
	return shownMatch(t.world.Grants(user, ""), m, filtersOf(terms.Conditions, condition))
}
