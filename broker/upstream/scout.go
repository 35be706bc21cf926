package upstream

import (
	"context"
	"sync/atomic"

	mqtt "github.com/eclipse/paho.mqtt.golang"
)

// sideOptions are those of a second connection, which has no will.
func (r *remote) sideOptions(url string) *mqtt.ClientOptions {
	return r.options(url, r.upstream.ClientID+"-"+newName())
}

// scout finds out how a broker behaves, and returns once the prefix is free. Its
// connection can be lost at no cost, and takes over nobody's client id.
func (r *remote) scout(ctx context.Context, url string) (q quirks, err error) {
	c := r.newConn(ctx, newName(), 0)
	defer c.disconnect()
	var (
		twice     = c.loop + "/twice"
		left      = c.loop + "/left"
		leftovers atomic.Int32
		copies    atomic.Int32
		answers   = loopTopic(r.prefix, answerLevel)
		others    = &lookout{remote: r}
	)
	err = c.connect(r.sideOptions(url), func(m mqtt.Message) {
		switch m.Topic() {
		case twice:
			copies.Add(1)
		case left:
			leftovers.Add(1)
		case r.prefix.StatusTopic(), answers:
			others.hear(m)
		}
	})
	if err == nil {
		err = c.subscribe(twice, left+"/#", answers, r.prefix.StatusTopic())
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

	if err := others.awaitVacancy(c); err != nil {
		return q, err
	}
	q.strict = c.roundTrip(c.loop+"/is a space allowed/"+markLevel) != nil
	if c.disconnect(); others.hearsRival() { // one went online meanwhile
		return q, errRival
	}
	return q, nil
}
