package broker

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/broker/internal/transport"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/web"
)

// A Broker is a running broker. Its methods are safe for concurrent use.
type Broker struct {
	handle
	server *server
}

type handle = service.Handle

// A server is the broker as the service, the waiter and the sessions see it.
type server struct {
	*service.Service
	instance  string
	started   time.Time
	listeners []net.Listener
	pipes     chan net.Conn // from clients in this process
	hub       *transport.Hub
	pool      outbox.Pool
	spares    spares
	sessions  *session.Registry
	retained  route.Retained
	bridges   bridges
	inbound   inboundBridges
	figures   figures

	resume  func()     // the stored sessions; nil once it has been called
	scratch [1024]byte // for a reply; the waiter sends one at a time

	serving   atomic.Bool
	stopping  context.Context
	stop      context.CancelFunc
	accepting sync.WaitGroup // the listeners' goroutines, and the handshakes'
}

// loops is how many read the connections. Tests set it to 0, to give each a goroutine.
var loops = runtime.GOMAXPROCS(0)

// Start opens data_dir, resumes what it holds, and listens. cfg must come from
// [config.Load] or [config.Parse], and log must not be nil.
func Start(cfg *config.Config, log *slog.Logger) (*Broker, error) {
	s := &server{Service: service.New(cfg, log), instance: rand.Text(), started: time.Now()}
	s.spares = newSpares()
	s.pipes = make(chan net.Conn)
	s.stopping, s.stop = context.WithCancel(context.Background())
	var err error
	s.hub, err = transport.NewHub(loops, func() time.Duration { return s.limits().StallTimeout })
	if err != nil {
		return nil, err
	}
	if err = s.listen(cfg.Listeners); err == nil {
		err = s.Start(s, s)
	}
	if err != nil {
		s.closeListeners()
		s.hub.Close()
		return nil, err
	}
	if err := web.Serve(s.Service); err != nil {
		return nil, err
	}
	return &Broker{s.Handle(), s}, nil
}

// HTTPAddr returns where HTTP and the console are served, or nil if the configuration has no http.
func (b *Broker) HTTPAddr() net.Addr { return b.server.HTTPAddr() }

// Addrs returns where the broker listens, in the order of the configuration.
func (b *Broker) Addrs() []net.Addr {
	var addrs []net.Addr
	for _, l := range b.server.listeners {
		addrs = append(addrs, l.Addr())
	}
	return addrs
}

// Reload applies a configuration for which [config.Config.NeedsRestart] names
// nothing. Waits, sessions and connections go on, except those that it would
// not let in: a removed user's, or one made with a password, certificate or
// origin that no longer serves.
func (b *Broker) Reload(cfg *config.Config) { b.server.Reload(cfg) }

// Close interrupts the waits that are not durable, gives clients a moment to
// take what is queued for them, publishes their wills, and stops.
func (b *Broker) Close() error { return b.server.Close() }

func (s *server) limits() *limits.Limits { return &s.Waiter.Settings().Limits }

func (s *server) policy() *access.Policy { return s.Waiter.Settings().Access }

// Flush starts writing what has been queued.
func (s *server) Flush() { s.hub.Flush() }

// CatchUp calls done once all that has reached the clients' sockets has been handled.
func (s *server) CatchUp(done func()) { s.hub.CatchUp(done) }

func (s *server) Restore(contents *store.Contents) (err error) {
	s.pool.Limits = s.limits
	s.pool.Flush = s.hub.Flush
	s.pool.Stats = s.Stats
	s.pool.Log = s.Log
	s.pool.Store = s.Store
	s.sessions = session.NewRegistry(host{s}, &s.pool)
	s.restoreRetained(contents.Retained)
	if err := s.restoreLapses(contents); err != nil {
		return err
	}
	s.resume, err = s.sessions.Restore(contents)
	if err != nil {
		return err
	}
	s.prepareBridges()
	return nil
}

func (s *server) Serve() {
	s.resume()
	s.resume = nil
	s.serving.Store(true)
	s.startBridges()
	s.accepting.Go(s.acceptPipes)
	for i := range s.listeners {
		s.accepting.Go(func() { s.accept(i) })
	}
}

func (s *server) Reloaded() {
	for _, c := range s.sessions.Connections() {
		c.CheckLogin()
	}
	s.updateBridges()
	defer s.sessions.ForgetIncidents()
	for _, kept := range s.sessions.Sessions() {
		if (host{s}).Admits(kept.Key) {
			continue
		}
		if lost := kept.Forget(packets.ErrNotAuthorized); lost > 0 {
			s.sessions.NoteRemoved(kept, lost)
		}
	}
	s.Flush()
}

// Stop ends the connections that have wills before the others, which can then
// still be told. A will never comes before its own client's last message.
func (s *server) Stop() {
	const atMost = 5 * time.Second
	deadline := time.Now().Add(atMost)
	s.sessions.Stop()
	s.stop()
	s.closeListeners()
	s.accepting.Wait()
	s.figures.stop()
	s.Waiter.Suspend()
	s.sessions.AwaitAnswers()
	s.awaitReaders(deadline)
	s.endConnections((*session.Connection).HasWill)
	s.awaitReaders(deadline)
	s.stopBridges()
	s.endConnections(func(*session.Connection) bool { return true })
	s.sessions.Close()
	s.hub.Close()
}

func (s *server) endConnections(which func(*session.Connection) bool) {
	var ending []*session.Connection
	for _, c := range s.sessions.Connections() {
		if which(c) {
			c.Kick(packets.ErrServerShuttingDown)
			ending = append(ending, c)
		}
	}
	for _, c := range ending {
		<-c.Released()
	}
	s.sessions.AwaitAnswers()
	s.Flush()
}

// awaitReaders returns when connected clients have been sent all that is queued,
// have stopped taking it, or have had their time.
func (s *server) awaitReaders(deadline time.Time) {
	const patience = 500 * time.Millisecond
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()
	sessions := s.sessions.Sessions()
	for before, progress := 0, time.Now(); time.Since(progress) < patience && time.Now().Before(deadline); <-tick.C {
		unsent := 0
		for _, reader := range sessions {
			unsent += reader.Outbox.Unsent()
		}
		if unsent == 0 {
			return
		}
		if unsent != before {
			before, progress = unsent, time.Now()
		}
	}
}
