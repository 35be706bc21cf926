package upstream

import "context"

// A signal wakes one goroutine. Raising it twice is raising it once.
type signal chan struct{}

func newSignal() signal { return make(signal, 1) }

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// await reports false once ctx has ended.
func (s signal) await(ctx context.Context) bool {
	select {
	case <-s:
		return ctx.Err() == nil
	case <-ctx.Done():
		return false
	}
}
