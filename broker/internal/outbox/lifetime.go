package outbox

import (
	"slices"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// smallQueue is what a session may always take offline with it.
const smallQueue = 16 * limits.KiB

// Open starts sending to an output that has had nothing written to it: first
// what greet appends, then what was unacknowledged, then the rest.
func (o *Outbox) Open(w *Output, greet func([]byte) []byte) {
	o.pool.setConnected(o, true)
	o.mu.Lock()
	defer o.mu.Unlock()
	w.mu, w.box = &o.mu, o
	b := w.buffer()
	b.bytes = greet(b.bytes)

	o.setOutput(w)
	o.resent, o.catchingUp = 0, true
	o.maxPacket.Store(int32(w.Peer.MaxPacket))
	if o.abandoned.Load() {
		w.link.Kick(packets.ErrQuotaExceeded)
	}
	o.pump()
}

func (o *Outbox) setOutput(w *Output) {
	for _, g := range o.groups {
		if w != nil {
			g.connected.Add(1)
		} else {
			g.connected.Add(-1)
		}
	}
	o.chargeAll(-1)
	o.output = w
	o.chargeAll(1)
	o.online.Store(w != nil)
}

// Close stops sending, and gives groups back what is theirs, for which it may read the
// disk. It returns how many of a stored queue's first messages the client may have had.
func (o *Outbox) Close() (sent int) {
	o.pool.giveBackAll(o.goOffline())
	if o.disk == nil {
		return 0
	}
	return o.returnStored()
}

func (o *Outbox) goOffline() (shared []delivery) {
	o.pool.setConnected(o, false)
	o.mu.Lock()
	defer o.mu.Unlock()
	w := o.output
	if d := w.whole; d != nil && d.envelope.QoS == 0 && (d.message.Reply || d.stored) {
		o.waiting = slices.Insert(o.waiting, 0, *d)
	} else if d != nil {
		o.charge(d, -1)
	}
	if o.stall != nil {
		o.stall.Stop()
	}
	w.box, w.whole, o.stall = nil, nil, nil
	o.setOutput(nil)
	o.takeBackAside()
	o.relieve()
	shared = o.takeShared()
	if o.disk != nil {
		o.rewind()
		o.shrinkWindow()
	}
	return shared
}

// CheckOffline abandons a session that would take the offline queues far past
// their share of memory by joining them.
func (o *Outbox) CheckOffline() {
	o.mu.Lock()
	large := o.size.bytes > smallQueue && o.disk == nil && !o.bridge && !o.catchingUp
	o.mu.Unlock()
	if !large || o.pool.offline.load() <= o.pool.Limits().MaxQueuedBytes {
		return
	}
	if lost, ok := o.Abandon(packets.ErrQuotaExceeded); ok {
		o.noteEnded(totalLimit, lost)
	}
}

// Abandon empties the outbox and ends its connection. Its session must then end,
// so that the client learns of the loss when it finds none. Abandon returns how
// many messages were lost, and false if the session was ending already.
func (o *Outbox) Abandon(reason packets.Code) (lost int, ok bool) {
	var shared []delivery
	defer func() { o.pool.giveBackAll(shared) }()
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.abandoned.Swap(true) {
		return 0, false
	}
	if o.output != nil {
		o.output.link.Kick(reason)
	}
	if o.output != nil && o.disk != nil && (len(o.groups) > 0 || o.disk.hasShared.Load()) {
		return o.len(), true // Close must read the queue first
	}
	shared = o.takeShared()
	return o.empty(), true
}

// Discard empties the outbox of a session that has ended. What a client was
// sent just before it left for good is no loss.
func (o *Outbox) Discard(wasOffline bool) {
	o.mu.Lock()
	unsent := o.len() - len(o.flying)
	if o.disk != nil {
		unsent = o.len() - o.disk.sent
	}
	abandoned := o.abandoned.Swap(true)
	lost := o.empty()
	o.mu.Unlock()
	if !abandoned && lost > 0 && (unsent > 0 || wasOffline) {
		o.pool.Stats.Drops[stats.SessionExpired].Add(1)
		o.pool.Log.Warn("a session ended with messages queued for it",
			append(o.owner.Describe(), "unsent", max(0, unsent))...)
	}
}

// empty leaves a message that the connection has the start of to be finished.
func (o *Outbox) empty() (lost int) {
	o.takeBackAside()
	lost = o.len()
	held := slices.Concat(o.waiting, o.flying)
	if w := o.output; w != nil && w.whole != nil {
		if w.whole.envelope.QoS == 0 && !w.whole.stored { // any other is in the store's count
			lost++
		}
		held, w.whole = append(held, *w.whole), nil
	}
	if o.disk != nil {
		held = append(held, o.disk.later...)
		o.dropStored()
	}
	for i := range held {
		o.charge(&held[i], -1)
	}
	o.waiting, o.flying, o.resent = nil, nil, 0
	o.shrinkWindow()
	o.replays = nil
	o.relieve()
	return lost
}
