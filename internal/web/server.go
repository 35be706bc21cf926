// Package web is the service's HTTP interface: the protocol's requests, health
// checks, metrics and the console. It is a requester in the waiter's own
// process, so it works on either kind of broker. docs/http.md is its manual.
package web

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	stdlog "log"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
)

const (
	maxHeaderBytes = 32 << 10
	idleTimeout    = 2 * time.Minute
	// closeGrace is how long Close lets responses finish.
	closeGrace = 2 * time.Second
)

// A Server serves HTTP on one address.
type Server struct {
	waiter   *waiter.Waiter
	plain    link.Plain
	roster   link.Roster // nil upstream
	log      *slog.Logger
	settings atomic.Pointer[settings]
	intake   *intake
	listener net.Listener // the intake, or TLS over it
	http     *http.Server

	closing     context.Context
	beginClose  context.CancelFunc
	running     sync.WaitGroup // the accepting goroutine, and each connection's
	connections atomic.Int64

	backlog   atomic.Int64 // bytes of replies that wait for their readers
	uploads   uploads
	openWaits openWaits
	signIns   signIns
	surveying sync.Mutex // lets in one at a time, since a survey has an entry for each wait
}

// settings are the configuration until a reload replaces it.
type settings struct {
	*config.Config
	replaced chan struct{}
}

// ErrAddress is in the error of a server that cannot listen.
var ErrAddress = errors.New("http.address")

// Serve gives a running service its HTTP server, if the configuration has one. From then
// on the service reloads and closes it. After an error the service is closed.
func Serve(running *service.Service) error {
	if running.Config().HTTP == nil {
		return nil
	}
	s, err := start(running)
	if err != nil {
		return errors.Join(err, running.Close())
	}
	running.HTTP = s
	return nil
}

func start(running *service.Service) (*Server, error) {
	cfg, log := running.Config(), running.Log
	plain, ok := running.Broker.(link.Plain)
	if !ok {
		return nil, errors.New("http: this broker takes no publishes from the service")
	}
	listener, err := net.Listen("tcp", cfg.HTTP.Address)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrAddress, err)
	}
	in := newIntake(listener.(*net.TCPListener))
	s := &Server{
		waiter: running.Waiter, plain: plain, log: log, intake: in, listener: in,
		openWaits: openWaits{byTopic: map[string]*openWait{}}, signIns: signIns{byToken: map[tokenDigest]*signIn{}},
	}
	s.roster, _ = running.Broker.(link.Roster)
	s.settings.Store(&settings{cfg, make(chan struct{})})
	s.closing, s.beginClose = context.WithCancel(context.Background())
	if cfg.HTTP.TLS != nil {
		// Without HTTP/2 a connection has one request, so max_connections bounds both.
		s.listener = tls.NewListener(s.listener, &tls.Config{
			MinVersion: tls.VersionTLS12,
			GetConfigForClient: func(*tls.ClientHelloInfo) (*tls.Config, error) {
				return s.settings.Load().HTTP.TLS, nil
			},
		})
	}
	s.http = &http.Server{
		Handler:           s.guard(s.routes()),
		ReadHeaderTimeout: cfg.Limits.ConnectTimeout,
		IdleTimeout:       idleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         s.count,
		ConnContext:       withConn,
		ErrorLog:          stdlog.New(errorLog{s}, "", 0),
	}
	s.waiter.AlsoCatchUpWith(s)
	s.running.Go(func() {
		if err := s.http.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
			s.log.Error("HTTP has stopped accepting connections", "error", err)
		}
	})
	return s, nil
}

func (s *Server) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", s.healthz)
	mux.HandleFunc("GET /readyz", s.readyz)
	for pattern, handle := range map[string]func(*exchange){
		"GET /{$}":               consoleFile,
		"GET /console/{file}":    consoleFile,
		"POST /console/sign-in":  s.signIn,
		"POST /console/sign-out": s.signOut,
	} {
		mux.Handle(pattern, s.atOwnHost(handle))
	}
	for pattern, handle := range map[string]func(*exchange){
		"POST /v1/wait":       s.wait,
		"POST /v1/publish":    s.publish,
		"GET /v1/publish":     s.publishByGet,
		"POST /v1/cancel":     s.cancel,
		"POST /v1/renew":      s.useFence(wire.OpRenew),
		"POST /v1/release":    s.useFence(wire.OpRelease),
		"POST /v1/explain":    s.explain,
		"GET /v1/waits":       s.waits,
		"GET /v1/topics":      s.topics,
		"GET /v1/clients":     s.clients,
		"POST /v1/disconnect": s.disconnect,
		"GET /metrics":        s.metrics(),

		"GET /console/state":    s.consoleState,
		"POST /console/view":    s.consoleView,
		"POST /console/client":  s.consoleClient,
		"POST /console/queue":   s.consoleQueue,
		"POST /console/example": s.consoleExample,
		"POST /console/cancel":  s.consoleCancel,
		"POST /console/explain": s.consoleExplain,
		"POST /console/publish": s.consolePublish,
	} {
		mux.Handle(pattern, s.atOwnHost(s.loggedIn(handle)))
	}
	return mux
}

func (s *Server) count(conn net.Conn, state http.ConnState) {
	connUnder(conn).follow(state)
	switch state {
	case http.StateNew:
		s.running.Add(1)
		open := s.connections.Add(1)
		if limit := s.settings.Load().Limits.MaxConnections; open > int64(limit) {
			s.waiter.Stats().Refusals[stats.Connection].Add(1)
			s.log.Warn("refused an HTTP connection over limits.max_connections",
				"from", conn.RemoteAddr().String(), "limit", limit)
			_ = conn.Close() // its goroutine then ends at once
		}
	case http.StateClosed:
		s.connections.Add(-1)
		s.running.Done()
	}
}

// Addr returns where the server listens.
func (s *Server) Addr() net.Addr { return s.listener.Addr() }

// Reload applies a configuration that needs no restart. A wait whose user's
// password has changed is ended. Users and grants are the waiter's to reload.
func (s *Server) Reload(cfg *config.Config) {
	s.signIns.revoke(s.waiter.Settings().Access)
	close(s.settings.Swap(&settings{cfg, make(chan struct{})}).replaced)
}

// Close answers the open requests and stops. It comes after the waiter's
// Suspend, so only durable waits are left, and those go on without a reader.
// Once it returns, nothing more is handed to the waiter.
func (s *Server) Close() error {
	s.beginClose()
	ctx, cancel := context.WithTimeout(context.Background(), closeGrace)
	defer cancel()
	err := s.http.Shutdown(ctx)
	if ctx.Err() != nil {
		err = s.http.Close()
	}
	s.running.Wait()
	s.intake.endCatchUps()
	return err
}
