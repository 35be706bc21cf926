// Package service is what both kinds of broker share: the settings, the store,
// the waiter, and the order in which they start, reload and stop.
package service

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/throttle"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/waiter"
)

// Version is the program's, for those who ask the broker. It is set before anything starts.
var Version = "(devel)"

// A Mode is a kind of broker. The service calls its methods in this order.
type Mode interface {
	// Restore takes what data_dir had. The waiter exists, and has not resumed its waits.
	Restore(*store.Contents) error
	// Serve starts taking clients, and returns.
	Serve()
	// Reloaded says that the configuration and the waiter's settings have changed.
	Reloaded()
	// Stop returns once the mode hands nothing more to the waiter or the store.
	Stop()
}

// An HTTP server is the service's other interface, whichever its broker.
type HTTP interface {
	Addr() net.Addr
	Reload(*config.Config)
	Close() error
}

// A Service is safe for concurrent use once it has started.
type Service struct {
	Log    *slog.Logger // throttled, and never waits for its reader
	Stats  *stats.Stats
	Store  *store.Store // nil without data_dir
	Waiter *waiter.Waiter
	Broker link.Broker // that the waiter sends through
	HTTP   HTTP        // nil unless the configuration has http

	config       atomic.Pointer[config.Config]
	mode         Mode
	drainLog     func()
	certificates certificateWatches
	close        func() error
}

// New returns a service that has yet to start.
func New(cfg *config.Config, log *slog.Logger) *Service {
	detached, drain := throttle.Detach(log)
	s := &Service{Log: throttle.Logger(detached), Stats: &stats.Stats{}, drainLog: drain}
	s.config.Store(cfg)
	s.close = sync.OnceValue(s.stop)
	return s
}

// Successor returns a service that has yet to start, and goes on with s's log and counters.
func (s *Service) Successor(cfg *config.Config) *Service {
	next := &Service{Log: s.Log, Stats: s.Stats, drainLog: s.drainLog}
	next.config.Store(cfg)
	next.close = sync.OnceValue(next.stop)
	return next
}

// Config returns the configuration in force.
func (s *Service) Config() *config.Config { return s.config.Load() }

// Start opens data_dir, resumes what it holds, and has mode serve. The waiter
// sends through broker.
func (s *Service) Start(mode Mode, broker link.Broker) error {
	defer s.drainLog()
	contents, err := s.openStore()
	if err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	return s.resume(&contents, mode, broker)
}

// StartOn is Start with a journal in the place of data_dir.
func (s *Service) StartOn(journal store.Journaled, mode Mode, broker link.Broker) error {
	opened, contents, err := store.OpenJournal(journal)
	if err != nil {
		return err
	}
	s.Store = opened
	return s.resume(&contents, mode, broker)
}

func (s *Service) resume(contents *store.Contents, mode Mode, broker link.Broker) error {
	s.mode, s.Broker = mode, broker
	s.Waiter = waiter.New(s.Config().WaiterSettings(), broker, s.Store, s.Stats, s.Log)
	err := mode.Restore(contents)
	if err == nil {
		err = s.Waiter.Start(contents)
	}
	if err != nil {
		return errors.Join(err, s.closeWaiterAndStore())
	}
	s.certificates.watch(s.Config().Certificates, s.Log)
	mode.Serve()
	return nil
}

func (s *Service) openStore() (contents store.Contents, err error) {
	cfg := s.Config()
	switch {
	case cfg.DataDir != "":
	case cfg.Upstream != nil && cfg.Upstream.JetStream != nil: // it stands by
		return contents, nil
	case cfg.InMemory:
		s.Log.Info("there is no data_dir, so everything is kept in memory and ends with the process")
		return contents, nil
	default:
		s.Log.Warn("data_dir is not set, so everything is kept in memory and ends with the process; " +
			"set it, or write data_dir: none")
		return contents, nil
	}
	s.Store, contents, err = store.Open(cfg.DataDir, store.Options{
		Sync:      cfg.DataSync,
		SetAside:  cfg.SetAsideDamagedData,
		ResultTTL: cfg.Waiter.ResultTTL,
		Log:       s.Log,
	})
	if err == nil {
		s.Log.Info("opened the store", "data_dir", cfg.DataDir)
	}
	return contents, err
}

// Reload applies a configuration for which [config.Config.NeedsRestart] names nothing.
func (s *Service) Reload(cfg *config.Config) {
	s.config.Store(cfg)
	s.certificates.watch(cfg.Certificates, s.Log)
	if s.Store != nil {
		s.Store.SetSync(cfg.DataSync)
	}
	s.Waiter.Reload(cfg.WaiterSettings())
	s.mode.Reloaded()
	if s.HTTP != nil {
		s.HTTP.Reload(cfg)
	}
}

// Close stops HTTP, the mode, the waiter and the store. It may be called again.
func (s *Service) Close() error { return s.close() }

// HTTPAddr returns where HTTP is served, or nil if it is not.
func (s *Service) HTTPAddr() net.Addr {
	if s.HTTP == nil {
		return nil
	}
	return s.HTTP.Addr()
}

func (s *Service) stop() (err error) {
	defer s.drainLog()
	if s.HTTP != nil {
		s.Waiter.Suspend() // so that waits over HTTP have their outcome
		err = s.HTTP.Close()
	}
	s.certificates.watch(nil, s.Log)
	s.mode.Stop()
	return errors.Join(err, s.closeWaiterAndStore())
}

func (s *Service) closeWaiterAndStore() error {
	s.Waiter.Close()
	if s.Store == nil {
		return nil
	}
	return s.Store.Close()
}
