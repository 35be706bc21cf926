package main

import (
	"sync/atomic"
	"time"
)

// A pair is a waiting connection and a publishing one, driven by one goroutine.
// Values must come in the order sent, so none is lost or doubled unnoticed.
type pair struct {
	waiter, publisher connection
	group             int
	received          int
	timed             bool
	cycleTimes        []float64 // if timed, in seconds
}

func (t *trial) pairs(n int) ([]*pair, error) {
	waiters, err := t.connect(n)
	if err != nil {
		return nil, err
	}
	pairs := make([]*pair, n)
	for i, waiter := range waiters {
		publisher, err := t.publisher()
		if err != nil {
			return nil, err
		}
		waiter.socket.sends = []*socket{publisher.socket, waiter.socket}
		pairs[i] = &pair{waiter: waiter, publisher: publisher, group: t.group()}
	}
	return pairs, nil
}

// A loop keeps a pair busy with inFlight things at a time. Once told to stop,
// it finishes those.
type loop func(p *pair, inFlight int, stop *atomic.Bool) error

// cycle is the loop that arms a wait on a fresh class, sees it confirmed,
// publishes, and receives the value.
func cycle(p *pair, inFlight int, stop *atomic.Bool) error {
	armed := p.received
	published := p.received
	began := time.Now()
	p.cycleTimes = p.cycleTimes[:0]
	for ; armed < p.received+inFlight; armed++ {
		p.waiter.arm(class{p.group, armed})
	}
	for p.received < armed {
		e, err := p.waiter.next()
		if err != nil {
			return err
		}
		if e.confirms && published < armed {
			k := class{p.group, published}
			p.publisher.publish(k, k.value())
			published++
			continue
		}
		k := class{p.group, p.received}
		if err := e.check(k, k.value()); err != nil {
			return err
		}
		p.received++
		if p.timed {
			now := time.Now()
			p.cycleTimes, began = append(p.cycleTimes, now.Sub(began).Seconds()), now
		}
		if !stop.Load() {
			p.waiter.arm(class{p.group, armed})
			armed++
		}
	}
	return nil
}

// stream is the loop that publishes to a standing subscription.
func stream(p *pair, inFlight int, stop *atomic.Bool) error {
	topic, published := class{p.group, 0}, p.received
	if p.received == 0 {
		p.waiter.subscribe(topic)
		if err := p.waiter.confirmation(); err != nil {
			return err
		}
	}
	for ; published < p.received+inFlight; published++ {
		p.publisher.publish(topic, class{p.group, published}.value())
	}
	for ; p.received < published; p.received++ {
		e, err := p.waiter.next()
		if err == nil {
			err = e.check(topic, class{p.group, p.received}.value())
		}
		if err != nil {
			return err
		}
		if !stop.Load() {
			p.publisher.publish(topic, class{p.group, published}.value())
			published++
		}
	}
	return nil
}

// A pace is how a timed run went.
type pace struct {
	perSecond float64
	cpuEach   float64 // the server's, in seconds
}

// drive runs a loop on all pairs: for a while to warm up, and then timed.
func (t *trial) drive(pairs []*pair, l loop, inFlight int) (pace, error) {
	var result pace
	for _, duration := range []time.Duration{t.duration / 4, t.duration} {
		var stop atomic.Bool
		var count atomic.Int64
		cpu, began := t.cpu(), time.Now()
		timer := time.AfterFunc(duration, func() { stop.Store(true) })
		err := t.together(len(pairs), func(i int) error {
			before := pairs[i].received
			err := l(pairs[i], inFlight, &stop)
			count.Add(int64(pairs[i].received - before))
			return err
		})
		timer.Stop()
		if err != nil {
			return pace{}, err
		}
		n := float64(count.Load())
		result = pace{n / time.Since(began).Seconds(), (t.cpu() - cpu).Seconds() / n}
	}
	return result, nil
}
