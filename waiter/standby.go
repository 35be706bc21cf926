package waiter

import (
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// onlyFirstKnows refuses whatever depends on stored state, if another waiter has that.
// A standby would arm a durable wait a second time, give out a lock that is held, or
// say that a hold has ended.
func (w *Waiter) onlyFirstKnows() *wire.Error {
	if standby, ok := w.broker.(link.Standby); ok && standby.StandsIn() {
		return wire.ErrStandby
	}
	return nil
}
