package broker

import (
	"slices"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/broker/internal/bridge"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter"
)

// bridges are those that run, in the order of the configuration.
type bridges struct {
	changing sync.Mutex // held while any starts or stops, which takes a while
	stopped  bool

	twoWay  sync.Mutex // held while a topic that crosses one both ways is retained
	running atomic.Pointer[[]*runningBridge]
}

func (bs *bridges) list() []*runningBridge {
	if running := bs.running.Load(); running != nil {
		return *running
	}
	return nil
}

// prepareBridges lets their queues take what is published while the service starts,
// and tells the waiter of them before it resumes its waits.
func (s *server) prepareBridges() { s.replaceBridges(nil) }

func (s *server) startBridges() {
	s.bridges.changing.Lock()
	defer s.bridges.changing.Unlock()
	for _, b := range s.bridges.list() {
		b.Start()
	}
}

// replaceBridges makes the list that of the configuration, and returns those that
// were not kept from the old one. They have yet to start.
func (s *server) replaceBridges(kept map[string]*runningBridge) (added []*runningBridge) {
	var running []*runningBridge
	for _, c := range s.Config().Bridges {
		b := kept[c.Name]
		if b == nil {
			b = s.newBridge(c)
			added = append(added, b)
		}
		running = append(running, b)
	}
	s.bridges.twoWay.Lock()
	defer s.bridges.twoWay.Unlock()
	s.bridges.running.Store(&running)
	for _, b := range added {
		b.recallChanges()
	}
	return added
}

func (s *server) newBridge(c config.Bridge) *runningBridge {
	b := &runningBridge{server: s, config: c, session: s.sessions.Bridge(c.Name, config.LocalFilters(c.Send))}
	b.Bridge = bridge.New(c, s.Waiter.Settings().Prefix, b, s.Log)
	b.hearing = s.Waiter.AddFeed(waiter.Feed{
		Bridge:  c.Name,
		Filters: config.LocalFilters(c.Receive),
		Except:  c.StateTopic,
		CatchUp: b.CatchUp,
		AtStart: !s.serving.Load(),
	})
	return b
}

// updateBridges leaves those alone whose settings have not changed. One that has
// kept its name keeps its queue.
func (s *server) updateBridges() {
	s.bridges.changing.Lock()
	defer s.bridges.changing.Unlock()
	if s.bridges.stopped {
		return
	}
	kept := map[string]*runningBridge{}
	for _, b := range s.bridges.list() {
		if slices.ContainsFunc(s.Config().Bridges, b.config.Equal) {
			kept[b.config.Name] = b
			continue
		}
		b.Stop()
		defer b.hearing.Remove() // once its successor has one
	}
	for _, b := range s.replaceBridges(kept) {
		b.Start()
	}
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
		state := b.State()
		state.Queued = b.session.Outbox.Len()
		state.Dropped += b.session.Outbox.Dropped()
		described = append(described, state)
	}
	return described
}
