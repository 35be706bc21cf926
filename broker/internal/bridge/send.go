package bridge

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const maxInFlight = 1024

// A departure is a message that the queue has handed out.
type departure struct {
	Queued
	number int64 // in its pass, from 1
	retry  bool  // it has been refused before
	answer mqttconn.Pending
}

// A pass is one reading of the queue from its start. It ends when a refused topic is due again.
type pass struct {
	*link
	queue    Queue
	window   chan struct{} // holds a token for each message in flight
	inFlight chan *departure
	answered sync.WaitGroup // one for each of those
	batch    int            // how many more may be sent before all must be answered; 0 for any number

	mu    sync.Mutex
	timer *time.Timer // that ends it
	endAt time.Time
}

// send passes the queue on until active ends, and then waits for what is on its way.
func (l *link) send(active context.Context, mayBegin <-chan struct{}) error {
	err := l.sendState(wire.Online)
	select {
	case <-mayBegin:
	case <-active.Done():
	}
	for err == nil && active.Err() == nil {
		err = l.runPass(active)
	}
	return err
}

func (l *link) runPass(active context.Context) error {
	ctx, end := context.WithCancel(active)
	defer end()
	window := min(l.Terms().Window, maxInFlight)
	p := &pass{
		link:     l,
		queue:    l.local.Connect(),
		window:   make(chan struct{}, window),
		inFlight: make(chan *departure, window),
		timer:    time.AfterFunc(math.MaxInt64, end),
	}
	defer p.queue.Close()
	defer p.timer.Stop()
	p.endBy(l.refusals.beginPass(time.Now()), false)

	unanswered := make(chan []*departure)
	go func() { unanswered <- p.settleAll() }()
	err := p.sendAll(ctx)
	close(p.inFlight)
	p.blame(<-unanswered)
	if ctx.Err() != nil {
		return l.Err()
	}
	return err
}

// endBy has the pass end when a refused topic is due. Each retry that fails puts
// that off a little, so that a pass with many of them still gets to the rest.
func (p *pass) endBy(due time.Time, putOff bool) {
	if due.IsZero() {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.endAt.IsZero() || due.Before(p.endAt) {
		p.endAt = due
	}
	if putOff && time.Until(p.endAt) < firstRetry {
		p.endAt = time.Now().Add(firstRetry)
	}
	p.timer.Reset(time.Until(p.endAt))
}

func (p *pass) sendAll(ctx context.Context) error {
	retrying := map[string]bool{}
	for number := int64(1); ctx.Err() == nil; number++ {
		m, err := p.queue.Next(ctx)
		if err != nil {
			return err
		}
		d := &departure{Queued: m, number: number}
		if retrying[m.Topic] { // what comes of that decides for this one
			p.answered.Wait()
			clear(retrying)
		}
		r, refused := p.refusals.of(m.Topic)
		if refused && r.holds(number) {
			p.setAside(d, &r)
			continue
		}
		if refused {
			d.retry = true
			retrying[m.Topic] = true
		}
		if r.hangUp {
			p.answered.Wait()
			p.batch = 1
		}
		if err := p.depart(ctx, d); err != nil {
			return err
		}
	}
	return ctx.Err()
}

// depart sends a message, unless it does not cross.
func (p *pass) depart(ctx context.Context, d *departure) error {
	remote, crosses := p.topics.outward(d.Topic)
	switch {
	case !crosses:
		p.remove(d)
		return nil
	case len(remote) > math.MaxUint16:
		p.drop(d, "a bridge dropped a message whose topic is too long with remote_prefix")
		return nil
	}
	if err := p.awaitTurn(ctx); err != nil {
		return err
	}
	if d.Void() {
		<-p.window
		p.remove(d)
		return nil
	}
	m := mqttconn.Message{
		Topic:      remote,
		Payload:    d.Payload,
		Properties: d.Properties,
		QoS:        max(min(d.QoS, 1), p.config.MinQoS),
		Retain:     d.Retain,
		ID:         d.ID,
		Duplicate:  d.Duplicate && p.Terms().SessionPresent,
	}
	if !d.Expires.IsZero() {
		left := time.Until(d.Expires)
		if left <= 0 {
			<-p.window
			p.drop(d, "a bridge dropped a message that passed its Message Expiry Interval")
			return nil
		}
		m.Expiry = uint32(min(math.Ceil(left.Seconds()), math.MaxUint32))
	}
	d.answer = p.sendWithinTerms(m)
	p.follow(d, m.QoS)
	return p.Err()
}

// awaitTurn takes a place in the window, at no more than max_rate.
func (p *pass) awaitTurn(ctx context.Context) error {
	select {
	case p.window <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	if p.config.MaxRate == 0 {
		return nil
	}
	if early := time.Until(p.nextSend); early > 0 {
		select {
		case <-time.After(early):
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	interval := time.Second / time.Duration(p.config.MaxRate)
	if time.Since(p.nextSend) > interval { // time that was not used is not made up for
		p.nextSend = time.Now()
	}
	p.nextSend = p.nextSend.Add(interval)
	return nil
}

// sendWithinTerms keeps to what CONNACK allows. Where that is only QoS 0, a round
// trip stands in for the acknowledgement.
func (l *link) sendWithinTerms(m mqttconn.Message) mqttconn.Pending {
	terms := l.Terms()
	m.Retain = m.Retain && terms.Retain
	if m.QoS <= terms.MaxQoS {
		return l.Send(m)
	}
	m.QoS = 0
	if answer := l.Send(m); answer.Refusal() != nil {
		return answer
	}
	return l.Unsubscribe(l.topics.unused())
}

// follow sees to a message that has been given to the connection.
func (p *pass) follow(d *departure, qos byte) {
	if qos == 0 || d.answer.Refusal() != nil { // no answer will come
		<-p.window
		if p.Err() == nil {
			p.settle(d, false)
		}
		return
	}
	if p.batch == 0 {
		p.batch = p.suspects.nextBatch()
	}
	p.answered.Add(1)
	p.inFlight <- d
	if p.batch == 1 {
		p.answered.Wait()
	}
	p.batch = max(0, p.batch-1)
}
