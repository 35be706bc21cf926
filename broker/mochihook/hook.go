package mochihook

import (
	"crypto/rand"
	"errors"
	"fmt"
	"sync"

	mqtt "github.com/mochi-mqtt/server/v2"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Hook is the waiter of one server. mochi calls its methods.
type Hook struct {
	mqtt.HookBase
	*host
}

// A host is the mochi server, as the waiter sees it.
type host struct {
	server   *mqtt.Server
	service  *service.Service
	prefix   wire.Prefix
	self     *mqtt.Client // publishes the replies and copies
	instance string

	requesters requesters
	readers    readers
	outbox     outbox
	retaining  sync.RWMutex // covers storing a message and offering it, so that no wait falls between

	running sync.RWMutex // held for reading while the waiter is called
	stopped bool
}

// New returns a hook to add to server.
func New(server *mqtt.Server) *Hook {
	return &Hook{host: &host{
		server: server, instance: rand.Text(),
		requesters: requesters{byID: map[string]requester{}},
		readers:    readers{byTopic: map[string]map[subscription]struct{}{}},
		outbox:     outbox{queues: map[string]*queue.Queue[outgoing]{}},
	}}
}

// ID names the hook in mochi's log.
func (*Hook) ID() string { return "attesa" }

// Provides tells mochi which events the hook takes.
func (*Hook) Provides(event byte) bool {
	switch event {
	case mqtt.OnPublish, mqtt.OnWill, mqtt.OnWillSent, mqtt.OnPublishDropped, mqtt.OnSubscribed, mqtt.OnUnsubscribed,
		mqtt.OnSessionEstablish, mqtt.OnSessionEstablished, mqtt.OnDisconnect, mqtt.OnClientExpired:
		return true
	}
	return false
}

// Init starts the waiter. options is AddHook's second argument: nil for the
// defaults, or a *[config.Config], of which waiter, limits and data_dir apply.
func (h *Hook) Init(options any) error {
	cfg, err := configOf(options)
	if err != nil {
		return err
	}
	h.service, h.prefix = service.New(cfg, h.Log), cfg.Waiter.Prefix
	h.self = h.server.NewClient(nil, mqtt.LocalListener, "attesa-"+h.instance, true)
	h.self.Properties.ProtocolVersion = 5 // for Correlation Data
	return h.service.Start(lifetime{h.host}, connection{h.host})
}

func configOf(options any) (*config.Config, error) {
	cfg, ok := options.(*config.Config)
	switch {
	case !ok && options != nil:
		return nil, fmt.Errorf("its options must be nil or a *config.Config, not a %T", options)
	case cfg == nil:
		return config.Load("", config.Overrides{})
	case len(cfg.Users) > 0 || cfg.Upstream != nil || cfg.HTTP != nil || len(cfg.Bridges) > 0:
		return nil, errors.New("users, upstream, http and bridges need a service of their own; use package broker")
	}
	return cfg, nil
}

// Stop interrupts the pending waits, and gives their readers a moment to hear of
// it. Call it before the server's Close, which calls it only after the
// connections have ended. It may be called again.
func (h *Hook) Stop() error { return h.service.Close() }

// whileRunning calls use, which may call the waiter, unless that has stopped.
func (h *host) whileRunning(use func()) {
	h.running.RLock()
	defer h.running.RUnlock()
	if !h.stopped {
		use()
	}
}

// GoesOnAlone makes the host a [link.Independent]: the server takes messages after the hook has stopped.
func (*host) GoesOnAlone() {}

// lifetime is the host as a [service.Mode].
type lifetime struct{ *host }

func (lifetime) Restore(*store.Contents) error { return nil }
func (lifetime) Reloaded()                     {}
func (l lifetime) Serve()                      { l.server.Topics.RetainMessage(l.status(wire.Online)) }

func (l lifetime) Stop() {
	l.service.Waiter.Suspend()
	l.running.Lock()
	l.stopped = true
	l.running.Unlock()
	l.server.Topics.Retained.Add(l.prefix.StatusTopic(), l.status(wire.Offline))
	l.drain()
}
