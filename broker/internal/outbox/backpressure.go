package outbox

// This file makes a fast publisher wait for a slow reader.
//
// Once a queue passes its mark, the acknowledgements of those who fill it are held
// in rounds. A round ends when the reader has taken as much as was added in it, or
// after longestHold. A publisher then sends its next window, and so keeps the reader's pace.

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
)

const (
	// longestHold leaves some of the promised second for sending the acknowledgement.
	longestHold = 950 * time.Millisecond
	// readerPatience is how long a reader may take nothing, and still count as reading.
	readerPatience = 2 * time.Second
	// lowMark is the mark while all queues together near their limit.
	lowMark = 32 * limits.KiB
	// littleShare says how much less than the usual publisher one must have in a queue to go unheld.
	littleShare = 8
)

// A gauge is how full a queue is, either in memory or in the store.
type gauge struct {
	size, limit limits.Bytes
	mark        limits.Bytes // above which publishers are held
}

func (o *Outbox) gauge(stored bool) gauge {
	p, l := o.pool, o.pool.Limits()
	g := gauge{size: o.size.bytes, limit: l.MaxQueuedBytesPerClient}
	allNearLimit := p.online.load() > l.MaxQueuedBytes/2
	switch {
	case stored:
		g = gauge{size: limits.Bytes(o.disk.queue.Bytes()), limit: l.MaxStoredBytesPerClient}
		allNearLimit = g.size > lowMark/16 && limits.Bytes(p.Store.QueuedBytes()) > l.MaxStoredBytes/4*3
	case o.group != nil: // whose queues count among the offline ones
		allNearLimit = p.offline.load() > l.MaxQueuedBytes/4
	}
	g.mark = g.limit / 4 // well before follows are interrupted
	if allNearLimit {
		g.mark = min(g.mark, lowMark)
	}
	return g
}

// long reports whether it is time to learn who fills the queue.
func (g gauge) long() bool { return g.size > g.mark/16 }

// pressure is the state of a long queue. The outbox's lock guards it.
type pressure struct {
	level    limits.Bytes // the size when it was last looked at
	lastRead time.Time
	shares   shares
	goal     limits.Bytes // the size that ends a round; 0 if the last one reached it
	round    *round
	overrun  bool // it has met its limit, and holds nobody until it is below its mark
}

// A round is the acknowledgements that are let go together.
type round struct {
	over  chan struct{}
	timer *time.Timer
	held  map[link.Publisher]limits.Bytes
	total limits.Bytes
}

func (p *pressure) endRound() {
	if r := p.round; r != nil {
		r.timer.Stop()
		close(r.over)
		p.round = nil
	}
}

func (o *Outbox) pressureOf(stored bool) **pressure {
	if stored {
		return &o.disk.pressure
	}
	return &o.pressure
}

// hasReader reports whether publishers may be held for this queue.
func (o *Outbox) hasReader() bool {
	if o.group != nil {
		return o.group.connected.Load() > 0 && !o.abandoned.Load()
	}
	return o.output != nil && !o.bridge && !o.abandoned.Load()
}

// A load is one message in a long queue, as a [link.Backpressure].
type load struct {
	box    *Outbox
	size   limits.Bytes
	stored bool
	over   <-chan struct{} // nil unless it is held
}

// weigh notes a message that has just been queued. The caller holds the outbox.
func (d *Dispatch) weigh(o *Outbox, size limits.Bytes, stored bool) {
	if !o.hasReader() {
		return
	}
	g, slot := o.gauge(stored), o.pressureOf(stored)
	if *slot == nil && !g.long() {
		return
	}
	if *slot == nil {
		*slot = &pressure{lastRead: time.Now()}
		(*slot).shares.add(nil, max(0, g.size-size))
	}
	(*slot).level = g.size
	d.loads = append(d.loads, &load{box: o, size: size, stored: stored})
}

func (l *load) Apply(publisher link.Publisher, acknowledged bool) (pause bool) {
	o := l.box
	o.mu.Lock()
	defer o.mu.Unlock()
	p := *o.pressureOf(l.stored)
	if p == nil {
		return false
	}
	p.shares.add(publisher, l.size)
	g := o.gauge(l.stored)
	switch {
	case !acknowledged, publisher == link.Publisher(o.owner), g.size <= g.mark, p.overrun:
		return false
	case !o.hasReader(), time.Since(p.lastRead) > readerPatience, p.shares.isLittle(publisher):
		return false
	}
	if p.goal == 0 {
		p.goal = max(g.mark, g.size-2*l.size) // twice, so that a queue which was longer gets shorter
	}
	if p.round == nil {
		o.beginRound(p)
	}
	r := p.round
	l.over = r.over
	r.held[publisher] += l.size
	r.total += l.size
	// A window of large messages can be more than the queue has room for.
	return r.total > g.limit/8 && r.held[publisher]*limits.Bytes(len(r.held)) >= r.total
}

func (o *Outbox) beginRound(p *pressure) {
	r := &round{over: make(chan struct{}), held: map[link.Publisher]limits.Bytes{}}
	p.round = r
	r.timer = time.AfterFunc(longestHold, func() {
		o.mu.Lock()
		defer o.mu.Unlock()
		if p.round == r {
			p.endRound()
		}
	})
}

func (l *load) Done() bool {
	select {
	case <-l.over:
		return true
	default:
		return l.over == nil
	}
}

func (l *load) Wait() error {
	if l.over != nil {
		<-l.over
	}
	return nil
}

// relieve lets publishers go on, after the reader has taken something or has left.
// The caller holds the outbox.
func (o *Outbox) relieve() {
	if o.pressure != nil {
		o.relieveOne(false)
	}
	if o.disk != nil && o.disk.pressure != nil {
		o.relieveOne(true)
	}
}

func (o *Outbox) relieveOne(stored bool) {
	slot, g := o.pressureOf(stored), o.gauge(stored)
	p := *slot
	if !g.long() || !o.hasReader() {
		p.endRound()
		*slot = nil
		return
	}
	if g.size < p.level {
		p.lastRead = time.Now()
		p.shares.age(p.level-g.size, g.size)
	}
	p.level = g.size
	if g.size <= g.mark {
		p.overrun = false
	}
	if g.size <= max(p.goal, g.mark) {
		p.goal = 0
		p.endRound()
	}
}

// noteOverrun says that a message did not fit. Holding has not helped, so it stops.
// The caller holds the outbox.
func (o *Outbox) noteOverrun(stored bool) {
	if p := *o.pressureOf(stored); p != nil {
		p.overrun = true
		p.endRound()
	}
}

// shares estimate how much of a queue is each publisher's. What it had before it was long is nil's.
type shares struct {
	bytes        map[link.Publisher]limits.Bytes
	sum, squares float64
	read         limits.Bytes // since they were last halved
}

func (s *shares) add(p link.Publisher, size limits.Bytes) {
	if s.bytes == nil {
		s.bytes = map[link.Publisher]limits.Bytes{}
	}
	before := s.bytes[p]
	s.bytes[p] = before + size
	s.sum += float64(size)
	s.squares += float64(size) * float64(2*before+size)
}

// age halves all shares each time that half of the queue has been read.
func (s *shares) age(read, size limits.Bytes) {
	s.read += read
	if s.read < size/2 {
		return
	}
	old := s.bytes
	*s = shares{}
	for p, bytes := range old {
		if bytes >= perDelivery {
			s.add(p, bytes/2)
		}
	}
}

// isLittle compares p with the publisher of the queue's average byte. So a thousand
// equal publishers are all held, and a thousand sensors beside a flood are not.
func (s *shares) isLittle(p link.Publisher) bool {
	return float64(s.bytes[p])*littleShare*s.sum < s.squares
}
