package waiter

import "github.com/attesa-mqtt/attesa/internal/link"

// AlsoCatchUpWith names another way in for messages and requests, such as HTTP. From
// now on it is caught up with whenever the broker is.
func (w *Waiter) AlsoCatchUpWith(entrance link.CatchingUp) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.catching != nil {
		w.catching = withEntrance{entrance, w.catching}
	}
}

// withEntrance asks the broker second, since the entrance's messages may go through that.
type withEntrance struct{ entrance, broker link.CatchingUp }

func (both withEntrance) CatchUp(done func()) {
	both.entrance.CatchUp(func() { both.broker.CatchUp(done) })
}
