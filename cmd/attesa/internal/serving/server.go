package serving

import (
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"strings"
	"syscall"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/broker/upstream"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/throttle"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/web"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A server is what serve runs: a waiter on either kind of broker, and HTTP.
type server struct {
	config   *config.Config
	log      *slog.Logger
	level    slog.LevelVar
	drainLog func()
	broker   interface {
		service.Runner
		Reload(*config.Config)
		HTTPAddr() net.Addr
		Close() error
	}
}

func startServer(cfg *config.Config, stderr io.Writer) (*server, error) {
	s := &server{}
	if options := (&slog.HandlerOptions{Level: &s.level}); cfg.Log.JSON {
		s.log = slog.New(slog.NewJSONHandler(stderr, options))
	} else {
		s.log = slog.New(slog.NewTextHandler(stderr, options))
	}

	s.log, s.drainLog = throttle.Detach(s.log)
	defer s.drainLog()
	dataDir, err := withDefaultDataDir(cfg)
	if err == nil {
		err = dataDir.create(s.log)
	}
	if err != nil {
		return nil, err
	}
	s.apply(cfg)
	suggestMemoryLimit(s.log, cfg.Limits.Memory)

	urls, err := s.startBroker()
	if errors.Is(err, web.ErrAddress) {
		return nil, withRemedy(err, "Choose another port, as in --http 127.0.0.1:8081.")
	}
	if err != nil {
		return nil, withRemedy(err, "If that is a broker such as Mosquitto, run beside it with "+
			"--upstream tcp://127.0.0.1:1883.\nOtherwise choose another port, as in --listen 127.0.0.1:1884.")
	}
	try := exampleWait(cfg, urls)
	if cfg.HTTP != nil {
		urls = append(urls, url("http", "https", cfg.HTTP.TLS != nil, s.broker.HTTPAddr()))
	}
	for _, u := range urls {
		s.log.Info("listening", "url", u)
	}
	s.log.Info("started", "version", service.Version, "try", try)
	return s, nil
}

// apply takes what a configuration says of the process itself.
func (s *server) apply(cfg *config.Config) {
	s.config = cfg
	s.level.Set(cfg.Log.Level)
	applyMemoryLimit(cfg.Limits.Memory)
	for _, warning := range cfg.Warnings {
		s.log.Warn("the configuration may not do what is meant", "warning", warning)
	}
}

// startBroker returns where it listens.
func (s *server) startBroker() (urls []string, err error) {
	if s.config.Upstream != nil {
		s.broker, err = upstream.Start(s.config, s.log)
		return nil, err
	}
	embedded, err := broker.Start(s.config, s.log)
	if err != nil {
		return nil, err
	}
	s.broker = embedded
	for i, addr := range embedded.Addrs() {
		if l := s.config.Listeners[i]; l.WebSocket != nil {
			urls = append(urls, url("ws", "wss", l.TLS != nil, addr))
		} else {
			urls = append(urls, url("tcp", "tls", l.TLS != nil, addr))
		}
	}
	return urls, nil
}

func url(plain, secure string, tls bool, addr net.Addr) string {
	if tls {
		return secure + "://" + addr.String()
	}
	return plain + "://" + addr.String()
}

func withRemedy(err error, ifInUse string) error {
	if errors.Is(err, syscall.EADDRINUSE) {
		return fmt.Errorf("%w\nAnother program has that port. %s", err, ifInUse)
	}
	return err
}

// exampleWait returns a command that reaches this service.
func exampleWait(cfg *config.Config, urls []string) string {
	if cfg.Upstream != nil {
		urls = cfg.Upstream.URLs
	}
	if len(urls) == 0 {
		return "nothing on the command line, since listeners is empty"
	}
	command := "attesa wait wkf"
	toLoopback := strings.NewReplacer("//0.0.0.0:", "//127.0.0.1:", "//[::]:", "//127.0.0.1:")
	if u := toLoopback.Replace(urls[0]); u != "tcp://127.0.0.1:1883" {
		command += " --broker " + u
	}
	if cfg.Waiter.Prefix != wire.DefaultPrefix {
		command += " --prefix " + string(cfg.Waiter.Prefix)
	}
	if len(cfg.Users) > 0 {
		command += " --username NAME --password-file FILE"
	}
	return command
}

// reload applies a configuration whole, or not at all.
func (s *server) reload(next *config.Config, err error) {
	const refused = "refused to reload, and kept the configuration in force"
	if err == nil {
		_, err = withDefaultDataDir(next)
	}
	if err != nil {
		for fault := range strings.Lines(err.Error()) {
			s.log.Error(refused, "fault", strings.TrimSpace(fault))
		}
		return
	}
	if keys := s.config.NeedsRestart(next); keys != nil {
		s.log.Error(refused, "needs_restart", strings.Join(keys, ", "))
		return
	}
	s.apply(next)
	s.broker.Reload(next)
	s.log.Info("reloaded the configuration")
}

func (s *server) stop() error {
	defer s.drainLog()
	s.log.Info("stopping", "pending", service.Of(s.broker).Waiter.Size().Pending)
	return s.broker.Close()
}
