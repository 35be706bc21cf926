package web

import (
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// claims has the terms of the open requests. A request listens before it is
// accepted, so one with the same id and other terms has to be turned away sooner
// than the waiter would, or it could take the earlier wait's outcome for its own.
type claims struct {
	mu      sync.Mutex
	byTopic map[string]*claim
}

// A claim is shared by the requests for one wait.
type claim struct {
	terms    *wire.Terms
	requests int
	ended    atomic.Bool // the id is free, however long they take to write the outcome
}

func (cs *claims) add(topic string, wait *wire.Wait) (*claim, *wire.Error) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	c := cs.byTopic[topic]
	if c == nil || c.ended.Load() {
		c = &claim{terms: &wait.Terms}
		cs.byTopic[topic] = c
	} else if !c.terms.Equal(&wait.Terms) {
		return nil, wire.Errorf(wire.IDInUse, "id %q already names a different wait; use a new id, or cancel that one", wait.ID)
	}
	c.requests++
	return c, nil
}

func (cs *claims) remove(topic string, c *claim) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	if c.requests--; c.requests == 0 && cs.byTopic[topic] == c {
		delete(cs.byTopic, topic)
	}
}
