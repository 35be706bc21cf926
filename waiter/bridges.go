package waiter

import (
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// Topics are a set of classes that may change. The waiter reads it under its own lock.
type Topics = match.Topics

// A Feed describes the messages that a bridge brings.
type Feed struct {
	Bridge  string // empty for another broker's
	Filters []class.Filter
	Except  class.Class // its state topic
	Topics  Topics      // in place of Filters, where only its messages tell; may be nil
	// CatchUp has done called once all that the far broker had by now has been offered.
	// It must not wait. If the bridge goes deaf first, done need not be called.
	CatchUp func(done func())
	// AtStart says that the stored waits are yet to be given to [Waiter.Start].
	AtStart bool
}

// A Hearing is how a bridge tells the waiter whether its messages arrive. No clock runs
// out for one of its classes until it has shown that none is still on its way.
type Hearing struct {
	// Began is when the feed was added, on the waiter's clock. It is never 0.
	Began time.Duration

	waiter  *Waiter
	bridge  *table.Bridge
	catchUp func(done func())
	asked   *time.Duration // when, until it has caught up
}

// AddFeed returns the hearing of a bridge that is deaf for now.
func (w *Waiter) AddFeed(f Feed) *Hearing {
	h := &Hearing{waiter: w, catchUp: f.CatchUp}
	h.change(func(now time.Duration) {
		h.Began = max(now, 1)
		source := match.Source{Filters: f.Filters, Except: f.Except, Topics: f.Topics}
		h.bridge = w.table.AddBridge(now, f.Bridge, source, f.AtStart)
		w.hearings = append(w.hearings, h)
	})
	return h
}

// Remove says that the bridge is gone.
func (h *Hearing) Remove() {
	w := h.waiter
	h.change(func(now time.Duration) {
		w.hearings = slices.DeleteFunc(w.hearings, func(other *Hearing) bool { return other == h })
		w.table.RemoveBridge(now, h.bridge)
	})
}

// Hearing says that the bridge's backlog has come, and that all but refused arrives from now on.
func (h *Hearing) Hearing(refused []class.Filter) {
	h.change(func(now time.Duration) { h.waiter.table.BridgeHears(now, h.bridge, refused) })
}

// Deaf says that nothing arrives.
func (h *Hearing) Deaf() {
	h.change(func(now time.Duration) {
		h.asked = nil
		h.waiter.table.BridgeIsDeaf(now, h.bridge)
	})
}

// Missed says that messages of these filters have been lost, and why.
func (h *Hearing) Missed(filters []class.Filter, why string) {
	h.change(func(now time.Duration) { h.waiter.table.BridgeMissed(now, h.bridge, filters, why) })
}

func (h *Hearing) change(do func(now time.Duration)) {
	w := h.waiter
	do(w.lock())
	w.unlockAndDeliver()
	w.broker.Flush()
}

// askBridgesToCatchUp is called with the table held.
func (w *Waiter) askBridgesToCatchUp() {
	if !w.table.AwaitsBridges() {
		return
	}
	for _, h := range w.hearings {
		if h.asked != nil || !h.bridge.HasHeldClocks() {
			continue
		}
		asked := new(w.now())
		h.asked = asked
		h.catchUp(func() {
			h.change(func(now time.Duration) {
				if h.asked == asked {
					h.asked = nil
					w.table.BridgeHeardUpTo(now, h.bridge, *asked)
				}
			})
		})
	}
}
