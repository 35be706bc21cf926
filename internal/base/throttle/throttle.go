// Package throttle keeps clients from flooding the log.
package throttle

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// perSecond is how many lines with one message get through.
const perSecond = 20

// Logger returns a logger that drops lines past 20 a second for each message,
// and counts them as "suppressed" on that message's next line. Messages must be
// constants. Debug lines are never dropped.
func Logger(log *slog.Logger) *slog.Logger {
	return slog.New(handler{log.Handler(), &windows{byMessage: map[string]window{}}})
}

type handler struct {
	slog.Handler
	*windows
}

type windows struct {
	mu        sync.Mutex
	byMessage map[string]window
}

type window struct {
	start time.Time
	lines int
}

func (h handler) Handle(ctx context.Context, r slog.Record) error {
	h.mu.Lock()
	w := h.byMessage[r.Message]
	if r.Time.Sub(w.start) >= time.Second {
		if w.lines > perSecond && r.Level > slog.LevelDebug {
			r.AddAttrs(slog.Int("suppressed", w.lines-perSecond))
		}
		w = window{start: r.Time}
	}
	w.lines++
	h.byMessage[r.Message] = w
	h.mu.Unlock()
	if w.lines > perSecond && r.Level > slog.LevelDebug {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h handler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return handler{h.Handler.WithAttrs(attrs), h.windows}
}

func (h handler) WithGroup(name string) slog.Handler {
	return handler{h.Handler.WithGroup(name), h.windows}
}
