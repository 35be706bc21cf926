package retained

import (
	"maps"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/probe"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// maxBatch is how many lookups share one round trip.
const maxBatch = 64

// maxLeftovers is how many subscriptions a broker may keep a part of,
// before a new connection clears them.
const maxLeftovers = 1000

var (
	errTooManyRetained = wire.Errorf(wire.Limit,
		"the retained messages that match are over limits.max_retained or limits.max_retained_bytes; narrow the filter")
	errPartialReplay = wire.Errorf(wire.Limit, "the filter has more retained messages than the upstream broker "+
		"queues, so some may be missing; "+
		"narrow it, or raise the broker's max_queued_messages, and upstream.max_queued_messages with it")
)

// A reader gets retained messages on a connection of its own. On the session's,
// asking again for a tree that is held would overlap it, and hold up live messages.
type reader struct {
	Session
	*Lookups
	side  *loopback.Conn
	asked int          // filters, on side
	bytes limits.Bytes // kept for the current batch
}

// Run reads for the lookups, a batch at a time, until the session ends.
func (ls *Lookups) Run() {
	r := reader{Session: ls.session, Lookups: ls}
	for ls.started.Added().Await(r.Main.Context()) {
		for batch := r.nextBatch(); len(batch) > 0 && r.Main.Err() == nil; batch = r.nextBatch() {
			r.settle(batch[len(batch)-1])
			err := r.read(batch)
			if err != nil { // a connection that has lain idle may be dead
				err = r.read(batch)
			}
			if r.Main.Err() != nil {
				break
			}
			// Once this mark is back, so is the live copy of whatever was read.
			r.Mark(func() { r.finish(batch, err) })
		}
	}
	if r.side != nil {
		r.side.Close()
	}
}

func (r *reader) nextBatch() (batch []*lookup) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for r.started.Len() > 0 && len(batch) < maxBatch {
		if l, _ := r.started.At(0); !l.hasEnded() {
			if len(batch) > 0 && (l.alone || batch[0].alone) {
				break
			}
			batch = append(batch, l)
		}
		r.started.TryTake()
	}
	for _, l := range batch {
		l.reading = true
		l.shares = len(batch) > 1
		l.alone = false
	}
	r.bytes = 0
	return batch
}

// settle waits until a cluster has stored what was published before a lookup began.
func (r *reader) settle(latest *lookup) {
	if len(r.Dialer.Upstream.URLs) > 1 {
		select {
		case <-time.After(probe.Settling - time.Since(latest.since)):
		case <-r.Main.Context().Done():
		}
	}
}

// read subscribes, and takes what comes before a mark: a broker queues a
// subscription's retained messages before it reads the next packet.
func (r *reader) read(batch []*lookup) error {
	filters := map[string][]*lookup{}
	for _, l := range batch {
		for _, condition := range retainedConditions(l.need) {
			// What the broker refuses in a filter it has not stored either.
			if wanted := subscriptions.Narrowest(condition).TopicFilter(); !r.Quirks.Refuses(wanted) {
				for _, f := range r.Quirks.SpelledOut(wanted) {
					filters[f] = append(filters[f], l)
				}
			}
		}
	}
	if len(filters) == 0 {
		return nil
	}
	all := slices.Sorted(maps.Keys(filters))
	if r.side == nil || r.side.Err() != nil {
		if err := r.dial(); err != nil {
			return err
		}
	}
	before := r.side.Arrived()
	suback := r.side.Subscribe(0, all...)
	if err := r.side.Await(suback); err != nil {
		return err
	}
	if err := r.side.RoundTrip(); err != nil {
		return err
	}
	refused := suback.Refused()
	partial := r.MayHaveOverflowed(r.side.Handled().Since(before))
	r.mu.Lock()
	for f, lookups := range filters {
		for _, l := range lookups {
			l.reading, l.partial = false, partial
			l.alone = l.alone || partial && l.shares
			if slices.Contains(refused, f) {
				l.failure = wire.Errorf(wire.NotAuthorized,
					"the upstream broker refused the waiter a subscription to %q", f)
			}
		}
	}
	r.mu.Unlock()
	r.side.Unsubscribe(all...)
	r.asked += len(all)
	if r.Quirks.LeavesPartly && r.asked > maxLeftovers {
		r.side.Disconnect()
	}
	return nil
}

func (r *reader) dial() error {
	if r.side != nil {
		r.side.Close()
	}
	r.side = r.Dialer.Side(r.Main.Context())
	r.asked = 0
	err := r.side.OpenSide(r.hearStored)
	if err != nil {
		r.side.Close()
	}
	return err
}

func (r *reader) hearStored(in mqttconn.Message) {
	topic, skipped := in.Topic, in.Skipped
	c, err := class.FromTopic(topic)
	if err != nil || !in.Retain {
		return
	}
	m := wire.Message{Classes: []class.Class{c}, Payload: in.Payload, Plain: true}
	limit := r.Dialer.Limits()
	size := limits.Bytes(len(topic) + len(m.Payload))
	r.mu.Lock()
	defer r.mu.Unlock()
	read, kept := m, false // several waits may keep m, and each must read it for itself
	r.each(c, func(s asker) {
		switch {
		case !s.reading || s.alone || s.failure != nil:
		case skipped:
			s.failure = wire.Errorf(wire.Limit,
				"a retained message that might match is over limits.max_packet_size (%s)", limit.MaxPacketSize)
		case !s.condition.Heeds(&read):
		case s.shares && r.bytes+size > limit.MaxRetainedBytes:
			s.alone = true
			clear(s.found)
		case len(s.found) >= limit.MaxRetained || r.bytes+size > limit.MaxRetainedBytes:
			s.failure = errTooManyRetained
		default:
			s.found[topic], kept = m, true
		}
	})
	if kept {
		r.bytes += size
	}
}

// finish runs on the session's handler, so no live message comes between
// choosing the stored ones and offering them.
func (r *reader) finish(batch []*lookup, err error) {
	if err != nil {
		r.Log.Warn("cannot read retained messages from the upstream broker", "reason", err)
	}
	for _, l := range batch {
		r.mu.Lock()
		ended := l.hasEnded()
		stored := l.result()
		failure := l.failure
		again := !ended && l.alone && failure == nil && err == nil
		if again {
			l.start()
		} else if !ended {
			l.end()
		}
		r.mu.Unlock()
		if err != nil {
			failure = wire.Errorf(wire.Unsupported, "the waiter could not read retained "+
				"messages on a second connection to the upstream broker; its log says why")
		}
		if ended || again {
			continue
		}
		l.need.Ready(stored, failure)
		if failure == nil && l.partial { // unless what was read has ended the wait
			l.need.Ready(nil, errPartialReplay)
		}
	}
}
