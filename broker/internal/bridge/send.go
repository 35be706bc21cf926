package bridge

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

const (
	maxInFlight = 1024
	// idleAfter is how long a queue must hand out nothing to count as empty.
	idleAfter = 50 * time.Millisecond
)

// A departure is a message that the queue has handed out.
type departure struct {
	crosses bool
	qos     byte
	puback  mqttconn.Pending
	ack     func()
}

// send passes the queue on until active ends, and then waits for what is on its way.
func (l *link) send(active context.Context, queue Queue) error {
	if err := l.sendSuspects(active, queue); err != nil {
		return err
	}
	var (
		began      = time.Now()
		departures = make(chan departure, maxInFlight)
		settler    sync.WaitGroup
	)
	settler.Go(func() {
		unsettled := 0
		for d := range departures {
			if unsettled > 0 || l.settle(d) != nil { // none is acknowledged out of turn
				unsettled++
			}
		}
		if mayBeRefusal(l.Err(), began) {
			l.refusals.suspects = unsettled
		}
	})
	defer settler.Wait()
	defer close(departures)
	for active.Err() == nil {
		m, ack, err := l.next(active, queue)
		if err != nil {
			return err
		}
		departures <- l.depart(m, ack)
	}
	return nil
}

// next is the queue's, and notes when that is first found empty.
func (l *link) next(active context.Context, queue Queue) (Message, func(), error) {
	select {
	case <-l.idle:
	default:
		defer time.AfterFunc(idleAfter, l.noteIdle).Stop()
	}
	return queue.Next(active)
}

func (l *link) depart(m Message, ack func()) departure {
	remote, crosses := l.topics.outward(m.Topic)
	if len(remote) > math.MaxUint16 {
		crosses = false
		l.dropped.Add(1)
		l.log.Warn("a bridge dropped a message whose topic is too long with remote_prefix")
	}
	if !crosses {
		return departure{ack: ack}
	}
	if m.Retain {
		l.replay.noteSent(m)
	}
	qos := min(m.QoS, 1)
	return departure{crosses: true, qos: qos, puback: l.Publish(remote, qos, m.Retain, m.Payload), ack: ack}
}

// settle lets the queue forget a message once the far broker has it.
func (l *link) settle(d departure) error {
	if d.crosses {
		if err := l.Await(d.puback); err != nil {
			return err
		}
		l.sent.Add(1)
	}
	if d.qos > 0 {
		l.refusals.hangUps, l.refusals.lastDropped = 0, ""
	}
	d.ack()
	return nil
}
