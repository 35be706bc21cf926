package upstream

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A remote is the broker as the waiter sees it. It outlasts every connection.
type remote struct {
	service  *service.Service
	upstream *config.Upstream
	prefix   wire.Prefix
	name     string // of this process; every instance starts with it
	log      *slog.Logger
	stats    *stats.Stats
	waiter   *waiter.Waiter
	outbox   *outbox
	online   atomic.Pointer[session]
	crowds   map[string]*table.Client // by user; only the handler of messages touches it
	standby  atomic.Bool              // it has heard another waiter serve, and has not served since
	rivals   rivals
	faithful bool // a probe has found nothing amiss with dots or retained messages; only runSession touches it

	mu      sync.Mutex // taken after the waiter's locks, never before
	trees   trees
	notices []func() // calls of ready, which must wait until no lock is held
	noticed signal
}

var (
	_ link.Remote = (*remote)(nil)
	_ link.Plain  = (*remote)(nil)
)

func newRemote(s *service.Service) *remote {
	cfg := s.Config()
	r := &remote{
		upstream: cfg.Upstream, prefix: cfg.Waiter.Prefix, name: newName(), log: s.Log, stats: s.Stats, service: s,
		crowds: map[string]*table.Client{}, noticed: newSignal(),
	}
	r.outbox = &outbox{wake: newSignal(), total: &r.stats.QueuedBytes}
	for _, f := range cfg.Upstream.Subscribe {
		r.trees.at(pathOf(f)).permanent = true
	}
	return r
}

func (r *remote) limits() *limits.Limits { return &r.waiter.Settings().Limits }

// mayReceive judges by the grants of this moment.
func (r *remote) mayReceive(n *need, c class.Class) bool {
	return r.waiter.Settings().Access.Rights(n.user).MayReceive(c)
}

// A need is what one wait asks of the broker.
type need struct {
	user       string
	conditions []wire.Condition
	ready      func([]wire.Message, *wire.Error)
	trees      []*tree // nil once it is released
	served     bool    // its messages have begun to arrive
	servedAt   uint64  // trees.joins at that time
	lookup     *lookup // while its retained messages are being read
}

func (r *remote) Subscribe(user string, conditions []wire.Condition, ready func([]wire.Message, *wire.Error)) (release func(), err *wire.Error) {
	paths := make([][]string, len(conditions))
	for i := range conditions {
		for _, f := range conditions[i].Filters {
			if len(pathOf(f)) == 0 || r.prefix.Reserves(f.TopicFilter()) {
				return nil, wire.Errorf(wire.Unsupported, "filter %q: on an upstream broker a filter must start with a name, as in plant.*.alarm", f)
			}
		}
		paths[i] = pathOf(narrowest(&conditions[i]))
	}
	n := &need{user: user, conditions: conditions, ready: ready}
	r.mu.Lock()
	defer r.mu.Unlock()
	s := r.online.Load()
	if s != nil {
		if err := s.wouldMiss(conditions); err != nil {
			return nil, err
		}
	}
	for _, path := range paths {
		t := r.trees.at(path)
		if err := r.admit(user, t); err != nil {
			r.trees.tidyUpwards(t)
			r.drop(n)
			return nil, err
		}
		if !slices.Contains(n.trees, t) {
			n.trees = append(n.trees, t)
			r.trees.add(t, n)
		}
	}
	if s != nil {
		s.lookups.watch(n)
	}
	r.serve(n)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.drop(n)
	}, nil
}

// serve goes on with a need, if all of its trees have just come to be held.
func (r *remote) serve(n *need) {
	if n.served || slices.ContainsFunc(n.trees, func(t *tree) bool { return !t.within((*tree).isHeld) }) {
		return
	}
	switch {
	case n.lookup != nil:
		n.lookup.start()
	case slices.ContainsFunc(n.conditions, func(c wire.Condition) bool { return c.Retained }):
		return // it came offline, and the waiter asks again when it resumes
	default:
		r.post(n, nil)
	}
	n.served, n.servedAt = true, r.trees.joins
}

// refuse ends a need's wait, whether it is armed or not.
func (r *remote) refuse(n *need, why *wire.Error) {
	r.drop(n)
	r.post(n, why)
}

func (r *remote) drop(n *need) {
	for _, t := range n.trees {
		r.trees.remove(t, n)
	}
	n.trees = nil
	if n.lookup != nil {
		n.lookup.end()
	}
}

func (r *remote) post(n *need, err *wire.Error) {
	r.notices = append(r.notices, func() { n.ready(nil, err) })
	r.noticed.raise()
}

// notifyWaits passes on the notices until ctx ends.
func (r *remote) notifyWaits(ctx context.Context) {
	for r.noticed.await(ctx) {
		r.mu.Lock()
		notices := r.notices
		r.notices = nil
		r.mu.Unlock()
		for _, notify := range notices {
			notify()
		}
	}
}

// CatchUp has done called once all that the broker has for the waiter now has been
// offered or reported lost. Without a connection it never is.
func (r *remote) CatchUp(done func()) {
	if s := r.online.Load(); s != nil {
		s.markBacklog(s.Arrived(), done)
	}
}
