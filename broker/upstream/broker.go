// Package upstream runs the waiter as a client of someone else's MQTT broker.
//
// One connection carries requests, messages and replies, so the waiter sees them
// in the order in which the broker sends them. A second one, which may be lost
// without harm to any armed wait, tries out the broker and reads its retained
// messages. Beside Mosquitto the session is persistent, and durable waits get the QoS 1
// messages that were published between two connections. All else of that time is missed,
// and the waits say so.
//
// This package runs the sessions: it passes messages and requests to the waiter,
// sends its replies, and notices losses. Under internal, loopback is the connection,
// subscriptions decides what to subscribe to, probe tries out the broker, retained
// reads its retained messages, backlog reads what it has kept, standby deals with other
// waiters, and cluster keeps records and messages in JetStream.
package upstream

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"net"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/standby"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/web"
)

// The bounds of the pause between two attempts to connect.
const (
	minBackoff = 100 * time.Millisecond
	maxBackoff = 5 * time.Second
)

// A Broker is a waiter, and its connection to the broker that it works for.
type Broker struct {
	handle
	running running
}

// running is a service or, with upstream.jetstream, one after another.
type running interface {
	HTTPAddr() net.Addr
	Reload(*config.Config)
	Close() error
}

type handle = service.Handle

// A mode runs a remote for the service.
type mode struct {
	*remote
	stop    context.CancelFunc
	workers sync.WaitGroup
}

// Start returns without waiting for the broker, and keeps connecting until Close.
// While there is no connection, every wait that is not durable is interrupted.
// cfg must come from [config.Load] or [config.Parse], and log must not be nil.
func Start(cfg *config.Config, log *slog.Logger) (*Broker, error) {
	if cfg.Upstream == nil {
		return nil, errors.New("the configuration has no upstream")
	}
	s := service.New(cfg, log)
	if cfg.Upstream.JetStream != nil {
		t, err := startTerms(s)
		if err != nil {
			return nil, err
		}
		return &Broker{service.HandleOn(t.service), t}, nil
	}
	r := newRemote(s)
	if err := s.Start(&mode{remote: r}, r); err != nil {
		return nil, err
	}
	if err := web.Serve(s); err != nil {
		return nil, err
	}
	return &Broker{s.Handle(), s}, nil
}

// HTTPAddr returns where HTTP and the console are served, or nil if the configuration has no http.
func (b *Broker) HTTPAddr() net.Addr { return b.running.HTTPAddr() }

func (m *mode) Restore(contents *store.Contents) error {
	m.waiter = m.service.Waiter
	m.waiter.Suspend()
	if m.term != nil {
		m.waiter.BeginReplay()
	}
	return m.loadIdentity(contents)
}

func (m *mode) Serve() {
	m.warnIfOpen()
	ctx, stop := context.WithCancel(context.Background())
	m.stop = stop
	m.workers.Go(func() { m.stayConnected(ctx) })
	m.workers.Go(func() { m.notifyWaits(ctx) })
	if m.term != nil {
		m.workers.Go(func() { m.term.readMessages(ctx) })
	}
}

func (m *mode) Reloaded() {
	m.outbox.orphanUnless(m.waiter.Settings().Access.Admits)
	m.warnIfOpen()
}

func (m *mode) Stop() {
	m.stop()
	m.workers.Wait()
	if unsent := m.outbox.discard(); unsent > 0 {
		m.stats.Drops[stats.Unreachable].Add(int64(unsent))
		m.log.Warn("stopped with replies that the upstream broker has not taken", "replies", unsent)
	}
}

// Reload applies a configuration for which [config.Config.NeedsRestart] names no key.
func (b *Broker) Reload(cfg *config.Config) { b.running.Reload(cfg) }

// Close interrupts the waits that are not durable, gives the broker a few seconds
// to take the replies, and says offline. It may be called again.
func (b *Broker) Close() error { return b.running.Close() }

func (r *remote) warnIfOpen() {
	if r.waiter.Settings().Access.Open() {
		r.log.Warn("there are no users, so whoever may write the request topics "+
			"reads and publishes with the waiter's own rights", "prefix", r.prefix)
	}
}

// stayConnected runs one session after another, going round the URLs.
func (r *remote) stayConnected(ctx context.Context) {
	urls := r.upstream.URLs
	reported := map[string]string{} // so that a long outage is a few lines of log
	for attempt, backoff := 0, minBackoff; ; attempt++ {
		url := urls[attempt%len(urls)]
		online, err := r.runSession(ctx, url)
		switch {
		case ctx.Err() != nil:
			return
		case errors.Is(err, standby.ErrHandedBack):
			r.rivals.NoteHandedBack()
			r.log.Info(err.Error(), "prefix", r.prefix)
		case online > 0:
			clear(reported)
			r.stats.UpstreamLosses.Add(1)
			r.log.Error("lost the upstream broker; waits are interrupted, and durable ones will report a gap",
				"url", url, "reason", err)
		case reported[url] != mqttconn.RootCause(err):
			reported[url] = mqttconn.RootCause(err)
			r.log.Error("cannot go online at the upstream broker; still trying", "url", url, "reason", err)
		}
		if online > maxBackoff {
			backoff = minBackoff
		}
		select {
		case <-time.After(backoff/2 + rand.N(backoff/2)):
			backoff = min(2*backoff, maxBackoff)
		case <-ctx.Done():
			return
		}
	}
}
