package waiter

// This file takes the messages that a stream has kept while no waiter served.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// BeginReplay comes before Start, on a suspended waiter. Until EndReplay, a deadline
// passes only when a later message is offered.
func (w *Waiter) BeginReplay() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.table.BeginReplay()
}

// EndReplay says that all the messages of the past have been offered.
func (w *Waiter) EndReplay() {
	w.table.EndReplay(w.lock())
	w.unlockAndDeliver()
}

// OfferFromStream is Offer for a message that came at a time on the store's clock.
// When it returns, the store has been given all that the message changes.
func (w *Waiter) OfferFromStream(m wire.Message, at time.Duration) {
	w.mu.Lock()
	w.table.ReplayUpTo(at)
	w.mu.Unlock()

	receipt := w.Offer(m)
	receipt.Commit()
	w.lockAfterBacklogs()
	w.sending.Unlock()
}
