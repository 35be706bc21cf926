package queue

import "context"

// A Signal wakes one goroutine. Raising it twice is raising it once.
type Signal chan struct{}

// NewSignal returns one that is not raised.
func NewSignal() Signal { return make(Signal, 1) }

// Raise never blocks.
func (s Signal) Raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await waits for the signal, and lowers it. It reports false once ctx has ended.
func (s Signal) Await(ctx context.Context) bool {
	select {
	case <-s:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}

// IsClosed reports whether a channel that is only ever closed has been. It is not for a [Signal].
func IsClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
