package web

import (
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// openWaits are the waits that have an open request. A request listens before it is
// accepted, so one with the same id and other terms has to be turned away sooner
// than the waiter would, or it could take the earlier wait's outcome for its own.
type openWaits struct {
	mu      sync.Mutex
	byTopic map[string]*openWait
}

// An openWait is shared by the requests for one wait.
type openWait struct {
	terms    *wire.Terms
	requests int
	ended    atomic.Bool // the id is free, however long they take to write the outcome
}

func (ws *openWaits) join(topic string, wait *wire.Wait) (*openWait, *wire.Error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w := ws.byTopic[topic]
	if w == nil || w.ended.Load() {
		w = &openWait{terms: &wait.Terms}
		ws.byTopic[topic] = w
	} else if !w.terms.Equal(&wait.Terms) {
		return nil, wire.Errorf(wire.IDInUse, "id %q already names a different wait; use a new id, or cancel that one",
			wait.ID)
	}
	w.requests++
	return w, nil
}

func (ws *openWaits) leave(topic string, w *openWait) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.requests--
	if w.requests == 0 && ws.byTopic[topic] == w {
		delete(ws.byTopic, topic)
	}
}
