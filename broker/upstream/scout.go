package upstream

import (
	"context"
	"sync/atomic"
	"time"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

// rollCall is how long a waiter whose status says online has to prove it.
const rollCall = 2 * time.Second

// sideOptions are those of a second connection, which has no will.
func (r *remote) sideOptions(url string) *mqtt.ClientOptions {
	return r.options(url, r.upstream.ClientID+"-"+newName())
}

// scout finds out how a broker behaves, and whether the prefix is free. Its
// connection can be lost at no cost, and takes over nobody's client id.
func (r *remote) scout(ctx context.Context, url string) (q quirks, err error) {
	c := r.newConn(ctx, newName(), 0)
	defer c.disconnect()
	var (
		twice     = c.loop + "/twice"
		left      = c.loop + "/left"
		leftovers atomic.Int32
		copies    atomic.Int32
		incumbent atomic.Pointer[string]
		answered  = newSignal()
	)
	err = c.connect(r.sideOptions(url), func(m mqtt.Message) {
		if m.Topic() == twice {
			copies.Add(1)
		} else if m.Topic() == left {
			leftovers.Add(1)
		} else if p, rival := r.readStatus(m.Payload()); rival {
			if incumbent.Store(&p.Instance); !m.Retained() {
				answered.raise()
			}
		}
	})
	if err == nil {
		err = c.subscribe(twice, left+"/#", r.prefix.StatusTopic())
	}
	if err != nil {
		return q, err
	}
	c.startUnsubscribe(left + "/#")
	c.startPublish(twice, 0, false, nil)
	c.startPublish(left, 0, false, nil)
	if err := c.roundTrip(c.markTopic()); err != nil {
		return q, err
	}
	q.echoes, q.clings = copies.Load() > 1, leftovers.Load() > 1 // one of each comes by the loop-back tree

	// A status outlives a waiter that went down together with its broker.
	if instance := incumbent.Load(); instance != nil {
		c.startPublish(loopTopic(r.prefix, *instance)+"/"+callLevel, 0, false, nil)
		patience, cancel := context.WithTimeout(c.ctx, rollCall)
		defer cancel()
		if answered.await(patience) {
			r.stats.Rivals.Add(1)
			return q, errRival
		}
	}
	if c.ctx.Err() != nil {
		return q, context.Cause(c.ctx)
	}
	q.strict = c.roundTrip(c.loop+"/is a space allowed/"+markLevel) != nil
	return q, nil
}
