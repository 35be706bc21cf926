package throttle

import (
	"context"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

const (
	// maxBacklog is how many lines may wait for a log that is not being read.
	maxBacklog = 2048
	// linePatience lets a line be written before whatever it explains is seen.
	linePatience = 5 * time.Millisecond
	// drainPatience is how long a stop waits for one line to be taken.
	drainPatience = time.Second
)

// Detach returns a logger that a stuck reader of log cannot hold up. Past 2,048
// unwritten lines it drops new ones, and counts them as "lost" on the next that
// it keeps. drain returns when all is written, or the reader seems stuck.
func Detach(log *slog.Logger) (detached *slog.Logger, drain func()) {
	h, already := log.Handler().(detachedHandler)
	if !already {
		h = detachedHandler{log.Handler(), &backlog{lines: queue.New[line](maxBacklog)}}
	}
	return slog.New(h), h.backlog.drain
}

type detachedHandler struct {
	slog.Handler
	backlog *backlog
}

type line struct {
	handler slog.Handler
	record  slog.Record
	written chan struct{}
}

// A backlog has a goroutine for as long as it has lines.
type backlog struct {
	slow atomic.Bool // the last line took so long that nobody waits for the next

	mu    sync.Mutex
	lines *queue.Queue[line] // the first is being written
	lost  int
}

func (h detachedHandler) Handle(_ context.Context, r slog.Record) error {
	l := line{h.Handler, ownCopy(r), make(chan struct{})}
	if first := h.backlog.add(&l); !first {
		return nil
	}
	quick := !h.backlog.slow.Load()
	go h.backlog.write(l)
	if quick {
		l.await(linePatience)
	}
	return nil
}

// ownCopy copies a record's strings too, which may stand in a read buffer.
func ownCopy(r slog.Record) slog.Record {
	own := slog.NewRecord(r.Time, r.Level, r.Message, r.PC)
	for a := range r.Attrs {
		if a.Value.Kind() == slog.KindString {
			a.Value = slog.StringValue(strings.Clone(a.Value.String()))
		}
		own.AddAttrs(a)
	}
	return own
}

func (h detachedHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return detachedHandler{h.Handler.WithAttrs(attrs), h.backlog}
}

func (h detachedHandler) WithGroup(name string) slog.Handler {
	return detachedHandler{h.Handler.WithGroup(name), h.backlog}
}

func (l line) await(patience time.Duration) bool {
	select {
	case <-l.written:
		return true
	case <-time.After(patience):
		return false
	}
}

func (b *backlog) add(l *line) (first bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.lost > 0 {
		l.record.AddAttrs(slog.Int("lost", b.lost))
	}
	if !b.lines.TryAdd(*l, 1) {
		b.lost++
		return false
	}
	b.lost = 0
	return b.lines.Len() == 1
}

func (b *backlog) write(l line) {
	for more := true; more; {
		began := time.Now()
		_ = l.handler.Handle(context.Background(), l.record) // there is nowhere to report it
		b.slow.Store(time.Since(began) > linePatience/5)
		b.mu.Lock()
		close(l.written)
		b.lines.TryTake()
		l, more = b.lines.At(0)
		b.mu.Unlock()
	}
}

func (b *backlog) drain() {
	b.mu.Lock()
	lines := make([]line, b.lines.Len())
	for i := range lines {
		lines[i], _ = b.lines.At(i)
	}
	b.mu.Unlock()
	for _, l := range lines {
		if !l.await(drainPatience) {
			return
		}
	}
}
