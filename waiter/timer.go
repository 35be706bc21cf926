package waiter

// This file wakes the table when something is due, and keeps for and silent from being
// met, and leases from running out, while a message that would stop that may be unread.

import (
	"math"
	"time"
)

// setTimer makes the timer fire no later than the next alarm. It is not
// put back when that wait ends early, because firing for nothing is cheaper.
func (w *Waiter) setTimer() {
	next := earlier(w.table.NextAlarm(), earlier(w.holds.NextAlarm(), w.graceEnd))
	if next == 0 || w.timerAt != 0 && w.timerAt <= next {
		return
	}
	w.timerAt = next
	if w.timer == nil {
		w.timer = time.AfterFunc(next-w.now(), w.expire)
	} else {
		w.timer.Reset(next - w.now())
	}
}

// earlier takes 0 for never.
func earlier(a, b time.Duration) time.Duration {
	if a == 0 || b != 0 && b < a {
		return b
	}
	return a
}

func (w *Waiter) expire() {
	now := w.lock()
	if w.timerAt >= 0 {
		w.timerAt = 0
		if w.graceEnd != 0 && w.graceEnd <= now {
			w.endGrace(now)
		}
		w.table.Expire(now)
		w.holds.Expire(now)
	}
	w.unlockAndDeliver()
	w.broker.Flush()
}

// stallGrace is how late the timer must be to show that the process stood still, and
// how long clients of this process then get to connect and say what they could not.
const stallGrace = 200 * time.Millisecond

func (w *Waiter) noteStall(now time.Duration) {
	if w.remote != nil || w.graceEnd != 0 {
		return
	}
	w.graceEnd = now + stallGrace
	if w.catching == nil {
		w.table.HoldClocks(w.timerAt - 1)
		w.holds.HeardUpTo(now, w.timerAt-1)
	}
}

// endGrace lets clocks run out again. A broker that can catch up is asked to first.
func (w *Waiter) endGrace(now time.Duration) {
	w.graceEnd = 0
	if w.catching == nil {
		w.table.HeardUpTo(now, math.MaxInt64)
		w.holds.HeardUpTo(now, math.MaxInt64)
	}
}

// awaitsCatchUp reports whether a clock or a lease does. While the waiter is suspended, no renewal can reach it.
func (w *Waiter) awaitsCatchUp() bool {
	return w.table.HasHeldClocks() || w.holds.HasOverdue() && !w.suspended
}

// askToCatchUp has the broker show that no message which would stop a clock
// is still on its way. The caller holds the table.
func (w *Waiter) askToCatchUp() {
	asked := new(w.now())
	w.catchUp = asked
	w.catching.CatchUp(func() {
		now := w.lock()
		if w.catchUp == asked {
			w.catchUp = nil
			w.table.HeardUpTo(now, *asked)
			w.holds.HeardUpTo(now, *asked)
		}
		w.unlockAndDeliver()
		w.broker.Flush()
	})
}
