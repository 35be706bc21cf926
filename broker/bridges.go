package broker

import (
	"slices"
	"sync"

	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// bridges are those that run, in the order of the configuration.
type bridges struct {
	changing sync.Mutex // held while any starts or stops, which takes a while
	stopped  bool

	mu      sync.Mutex
	running []*runningBridge
}

// A runningBridge is the embedded broker as one bridge sees it.
type runningBridge struct {
	*bridge.Bridge
	server  *server
	config  config.Bridge
	session *session.Session
}

func (b *bridges) list() []*runningBridge {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.running
}

func (b *bridges) set(running []*runningBridge) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.running = running
}

// subscribeBridges lets their queues take what is published while the service starts.
func (s *server) subscribeBridges() {
	for _, c := range s.Config().Bridges {
		s.sessions.Bridge(c.Name, c.Send)
	}
}

// updateBridges leaves those alone whose settings have not changed. One that has
// kept its name keeps its queue.
func (s *server) updateBridges() {
	s.bridges.changing.Lock()
	defer s.bridges.changing.Unlock()
	if s.bridges.stopped {
		return
	}
	wanted, kept := s.Config().Bridges, map[string]*runningBridge{}
	for _, b := range s.bridges.list() {
		if slices.ContainsFunc(wanted, b.config.Equal) {
			kept[b.config.Name] = b
		} else {
			b.Stop()
		}
	}
	var running []*runningBridge
	for _, c := range wanted {
		b := kept[c.Name]
		if b == nil {
			b = &runningBridge{server: s, config: c, session: s.sessions.Bridge(c.Name, c.Send)}
			b.Bridge = bridge.Start(c, s.Waiter.Settings().Prefix, b, s.Log)
		}
		running = append(running, b)
	}
	s.bridges.set(running)
}

func (s *server) stopBridges() {
	s.bridges.changing.Lock()
	defer s.bridges.changing.Unlock()
	s.bridges.stopped = true
	var all sync.WaitGroup
	for _, b := range s.bridges.list() {
		all.Go(b.Stop)
	}
	all.Wait()
}

// Bridges describes them.
func (s *server) Bridges() (described []wire.Bridge) {
	for _, b := range s.bridges.list() {
		state, queue := b.State(), &b.session.Outbox
		described = append(described, wire.Bridge{
			Name:      b.config.Name,
			URL:       b.config.URL,
			Connected: state.Connected,
			Since:     state.Since.UTC(),
			Error:     state.Error,
			Queued:    queue.Len(),
			Dropped:   queue.Dropped() + state.Dropped,
			Sent:      state.Sent,
			Received:  state.Received,
		})
	}
	return described
}

func (b *runningBridge) Limits() *limits.Limits { return b.server.limits() }

func (b *runningBridge) Connect() (bridge.Queue, error) { return newBridgeQueue(b.session), nil }

// Publish drops what is refused for good, since the far side would only send it again.
func (b *runningBridge) Publish(m bridge.Message, replayed bool) (stored func() error) {
	s, p := b.server, session.Publish{Topic: m.Topic, Payload: m.Payload, QoS: m.QoS, Retain: m.Retain}
	if replayed {
		p.Replay = session.Replayed
	}
	r := host{s}.Publish(b.session, &p)
	s.Flush()
	if r.Refusal == nil {
		r.Pace(b.session, m.QoS > 0)
		return r.Wait
	}
	s.sessions.Refused(stats.Publish, session.CodeOf(r.Refusal), b.session.Party())
	if s.Store != nil && s.Store.Err() != nil {
		return func() error { return session.CodeOf(r.Refusal) }
	}
	return nil
}
