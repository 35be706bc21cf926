package service

import (
	"context"
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/config"
)

const (
	renewInterval = 5 * time.Second
	warnInterval  = 24 * time.Hour
)

// certificateWatches take up the certificates that are renewed on disk, and warn of those that are not.
type certificateWatches struct {
	mu      sync.Mutex
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// watch ends the earlier watches, and starts one for each certificate.
func (ws *certificateWatches) watch(all []config.Certificate, log *slog.Logger) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.cancel != nil {
		ws.cancel()
	}
	ws.running.Wait()
	ctx, cancel := context.WithCancel(context.Background())
	ws.cancel = cancel
	for _, c := range all {
		w := &certificateWatch{Certificate: c, log: log}
		if c.Pair != nil {
			w.inUse = c.Pair.Certificate()
		}
		ws.running.Go(func() { w.run(ctx) })
	}
}

// A certificateWatch remembers what it has logged.
type certificateWatch struct {
	config.Certificate
	log      *slog.Logger
	inUse    *tls.Certificate
	failure  string
	warning  string
	warnedAt time.Time
}

func (w *certificateWatch) run(ctx context.Context) {
	for tick := time.Tick(renewInterval); ; {
		select {
		case <-ctx.Done():
			return
		case now := <-tick:
			if w.Pair != nil {
				w.renew()
			}
			w.warn(now)
		}
	}
}

func (w *certificateWatch) renew() {
	if err := w.Pair.Renew(); err == nil {
		w.failure = ""
	} else if err.Error() != w.failure {
		w.failure = err.Error()
		w.log.Warn("a certificate's files cannot be used, so the earlier one stays in use",
			"key", w.Key, "error", err)
	}
	if current := w.Pair.Certificate(); current != w.inUse {
		w.inUse = current
		w.log.Info("took up a renewed certificate", "key", w.Key, "expires", w.Pair.Expires())
	}
}

func (w *certificateWatch) warn(now time.Time) {
	warning := w.Describe().Warning(now)
	if warning == "" || warning == w.warning && now.Sub(w.warnedAt) < warnInterval {
		return
	}
	w.warning, w.warnedAt = warning, now
	w.log.Warn("a certificate needs renewing", "key", w.Key, "warning", warning)
}
