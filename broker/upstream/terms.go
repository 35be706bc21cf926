package upstream

// This file runs a waiter that has upstream.jetstream. It stands by, and serves for a
// term, in turn. Each of those is a service of its own, so nothing that a waiter
// believed outlasts its lease.

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/cluster"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/web"
)

// terms are safe for concurrent use.
type terms struct {
	log      *slog.Logger
	cluster  *cluster.Cluster
	httpAddr net.Addr // nil without http
	stop     context.CancelFunc
	running  sync.WaitGroup
	close    func() error

	mu      sync.Mutex // held while the service is replaced
	current *service.Service
}

func startTerms(first *service.Service) (*terms, error) {
	cfg := first.Config()
	if err := standBy(first); err != nil {
		return nil, err
	}
	if err := web.Serve(first); err != nil {
		return nil, err
	}
	c, err := cluster.Connect(cfg.Upstream.JetStream, cfg.Waiter.Prefix, first.Log, &first.Stats.Cluster)
	if err != nil {
		return nil, errors.Join(err, first.Close())
	}
	ctx, stop := context.WithCancel(context.Background())
	t := &terms{log: first.Log, cluster: c, httpAddr: first.HTTPAddr(), stop: stop, current: first}
	t.close = sync.OnceValue(t.shutDown)
	t.running.Go(func() { t.run(ctx) })
	return t, nil
}

// A standingBy mode has a waiter only so that HTTP can say how things are.
type standingBy struct{ *remote }

func standBy(s *service.Service) error {
	r := newRemote(s)
	return s.Start(standingBy{r}, r)
}

func (m standingBy) Restore(*store.Contents) error {
	m.waiter = m.service.Waiter
	m.waiter.Suspend()
	return nil
}

func (standingBy) Serve()    {}
func (standingBy) Reloaded() {}
func (standingBy) Stop()     {}

func (t *terms) run(ctx context.Context) {
	for {
		err := t.serveTerm(ctx)
		if ctx.Err() != nil {
			return
		}
		t.log.Error("this waiter does not serve, and stands by", "reason", err)
		if err := t.replace(standBy); err != nil {
			t.log.Error("cannot stand by", "error", err)
		}
		select { // another waiter may do better
		case <-time.After(2 * t.service().Config().Upstream.JetStream.Lease):
		case <-ctx.Done():
		}
	}
}

// serveTerm waits for the lease, and returns why it has it no more, unless ctx ends.
func (t *terms) serveTerm(ctx context.Context) error {
	journal, values, err := t.cluster.Takeover(ctx)
	if err != nil {
		return err
	}
	counters := &t.service().Stats.Cluster
	counters.Takeovers.Add(1)
	t.log.Info("took the lease", "records", len(values))
	var term *term
	err = t.replace(func(s *service.Service) error {
		r := newRemote(s)
		term = newTerm(r, journal)
		r.term = term
		room := int64(s.Config().Limits.MaxQueuedBytes)
		return s.StartOn(store.Journaled{Journal: journal, Values: values, Zero: journal.Zero(), Room: room},
			&mode{remote: r}, r)
	})
	if err != nil {
		return errors.Join(err, journal.Close())
	}
	err = term.awaitEnd(ctx)
	journal.GiveUpSoon()
	if err != nil {
		counters.LeasesLost.Add(1)
	}
	return err
}

// replace starts the next service, and then stops the one before and takes its HTTP address.
func (t *terms) replace(start func(*service.Service) error) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	next := t.current.Successor(t.atSamePort(t.current.Config()))
	if err := start(next); err != nil {
		return err
	}
	if err := t.current.Close(); err != nil {
		t.log.Warn("the lease was not given up in good order", "reason", err)
	}
	t.current = next
	return web.Serve(next)
}

// atSamePort keeps the port that the system chose for HTTP.
func (t *terms) atSamePort(cfg *config.Config) *config.Config {
	bound, ok := t.httpAddr.(*net.TCPAddr)
	if !ok {
		return cfg
	}
	same := *cfg
	same.HTTP = new(*cfg.HTTP)
	host, _, _ := net.SplitHostPort(cfg.HTTP.Address) // it has been listened on
	same.HTTP.Address = net.JoinHostPort(host, strconv.Itoa(bound.Port))
	return &same
}

func (t *terms) service() *service.Service {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.current
}

func (t *terms) HTTPAddr() net.Addr { return t.httpAddr }

func (t *terms) Reload(cfg *config.Config) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current.Reload(t.atSamePort(cfg))
}

func (t *terms) Close() error { return t.close() }

func (t *terms) shutDown() error {
	t.stop()
	t.running.Wait()
	defer t.cluster.Close()
	return t.current.Close()
}
