package broker

import (
	"crypto/x509"
	"sync"
	"time"
)

// An expiryWatch has a login checked again as each of its certificates expires.
type expiryWatch struct {
	chain []*x509.Certificate

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

// start calls check after each expiry that comes later than since.
func (w *expiryWatch) start(since time.Time, check func()) {
	const longestSleep = time.Hour // a timer does not notice the wall clock being set
	var next time.Time
	for _, c := range w.chain {
		if !c.NotAfter.Before(since) && (next.IsZero() || c.NotAfter.Before(next)) {
			next = c.NotAfter
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if next.IsZero() || w.stopped {
		return
	}
	w.timer = time.AfterFunc(min(time.Until(next), longestSleep), func() {
		now := time.Now()
		if now.After(next) {
			check()
		}
		w.start(now, check)
	})
}

func (w *expiryWatch) stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	if w.timer != nil {
		w.timer.Stop()
	}
}
