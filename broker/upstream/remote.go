package upstream

import (
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/probe"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/standby"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
)

// A remote is the broker as the waiter sees it. It outlasts every connection.
type remote struct {
	service  *service.Service
	upstream *config.Upstream
	prefix   wire.Prefix
	log      *slog.Logger
	stats    *stats.Stats
	waiter   *waiter.Waiter
	outbox   *outbox
	online   atomic.Pointer[session]
	term     *term // nil unless it serves under a lease
	rivals   *standby.Rivals
	prober   probe.Prober              // only runSession touches it
	clients  map[string]link.Requester // by user; only the handler of messages touches it
	notices  *queue.Queue[func()]      // at most two for each wait

	leaving      sync.Mutex    // guards identity.Left and unmarkedCall; taken after the waiter's locks
	identity     identity      // of which only Left changes once it is loaded
	unmarkedCall time.Duration // the first that no mark has been sent after, or 0
	armedByCall  queue.Signal

	mu    sync.Mutex // taken after the waiter's locks, and before that of the lookups
	trees subscriptions.Set
}

var (
	_ link.Remote  = (*remote)(nil)
	_ link.Plain   = (*remote)(nil)
	_ link.Keeping = (*remote)(nil)
	_ link.Leased  = (*remote)(nil)
	_ link.Standby = (*remote)(nil)
)

func newRemote(s *service.Service) *remote {
	cfg := s.Config()
	r := &remote{
		service:  s,
		upstream: cfg.Upstream,
		prefix:   cfg.Waiter.Prefix,
		log:      s.Log,
		stats:    s.Stats,
		outbox:   newOutbox(&s.Stats.QueuedBytes),
		prober:   probe.Prober{Log: s.Log},
		clients:  map[string]link.Requester{},
		notices:  queue.New[func()](queue.NoLimit),

		armedByCall: queue.NewSignal(),
	}
	r.rivals = &standby.Rivals{
		Name:     loopback.NewName(),
		Prefix:   r.prefix,
		Comeback: time.Duration(len(r.upstream.URLs)+1) * maxBackoff,
		Log:      s.Log,
		Stats:    s.Stats,
		Leased:   r.upstream.JetStream != nil,
	}
	for _, f := range cfg.Upstream.Subscribe {
		r.trees.Keep(f)
	}
	return r
}

func (r *remote) limits() *limits.Limits { return &r.waiter.Settings().Limits }

// CatchUp has done called once all that the broker has for the waiter now has been
// offered or reported lost. Without a connection it never is.
func (r *remote) CatchUp(done func()) {
	switch s := r.online.Load(); {
	case s == nil:
	case r.term != nil:
		s.mark(done)
	default:
		s.markBacklog(s.Arrived(), done)
	}
}
