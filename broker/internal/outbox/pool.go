package outbox

import (
	"log/slog"
	"sync"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// PeerOf returns what a client can take, from its CONNECT. maxPacket is 0 if it named none.
func PeerOf(version byte, maxPacket uint32, noProblemInfo bool) codec.Peer {
	if maxPacket == 0 {
		maxPacket = codec.LargestPacket
	}
	return codec.Peer{
		Version:       version,
		MaxPacket:     int(min(maxPacket, codec.LargestPacket)),
		NoProblemInfo: noProblemInfo,
	}
}

// A Pool is what all outboxes share. Its fields are set before the first is made.
type Pool struct {
	Limits func() *limits.Limits
	Flush  func() // starts writing to the connections that were woken
	Stats  *stats.Stats
	Log    *slog.Logger
	Store  *store.Store // nil without data_dir
	Lapses route.Lapses

	// Connected and offline sessions are counted apart, so that stale ones
	// never cost a healthy one its session.
	online, offline sharedTally
	// These count the large ones that are leased.
	buffers, windows limits.Budget

	appending sync.Mutex // gives stored messages one order, in the store and in memory
	fetching  sync.Mutex // from the store, for a session that is catching up; no reader takes it
	groups    groups
	working   sync.WaitGroup

	mu        sync.Mutex
	connected map[*Outbox]struct{}
}

// Init makes the zero Outbox that of a new session in memory. A bridge's also
// keeps QoS 0 messages while it is offline.
func (p *Pool) Init(o *Outbox, owner Owner, bridge bool) {
	o.pool, o.owner, o.bridge = p, owner, bridge
	o.maxPacket.Store(codec.LargestPacket)
}

// Wait returns when no outbox is reading from the store. All must be closed.
func (p *Pool) Wait() { p.working.Wait() }

var batches = sync.Pool{New: func() any { return new(store.Batch) }}

// Change applies to the store what edit puts in a batch. The commit covers all
// earlier changes too.
func (p *Pool) Change(edit func(*store.Batch)) *store.Commit {
	b := batches.Get().(*store.Batch)
	defer batches.Put(b)
	edit(b)
	return p.Store.Apply(b)
}

// Barrier returns a commit that covers every change so far, or nil without a store.
func (p *Pool) Barrier() *store.Commit {
	if p.Store == nil {
		return nil
	}
	return p.Change(func(*store.Batch) {})
}

func (p *Pool) setConnected(o *Outbox, connected bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if !connected {
		delete(p.connected, o)
		return
	}
	if p.connected == nil {
		p.connected = map[*Outbox]struct{}{}
	}
	p.connected[o] = struct{}{}
}

// Connected counts the sessions that have a connection.
func (p *Pool) Connected() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.connected)
}
