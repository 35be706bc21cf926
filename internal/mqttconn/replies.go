package mqttconn

import "sync"

// messageIDs is the bit that the packet ids of [Sender.Send] have. The other half
// is left to subscriptions, so that a message can have the same id on every connection.
const messageIDs = 0x8000

// A reply is the answer to a packet whose id this package chose.
type reply struct {
	done   chan struct{}
	codes  []byte // of MQTT 5: one for a message, or for each filter
	reason string // as the broker words it
}

func (r *reply) Done() <-chan struct{} { return r.done }
func (r *reply) Error() error          { return nil }

// replyOf returns one that is there already.
func replyOf(codes ...byte) *reply {
	r := &reply{done: make(chan struct{}), codes: codes}
	close(r.done)
	return r
}

// replies are those that have yet to come.
type replies struct {
	mu   sync.Mutex
	byID map[uint16]*reply
	last uint16 // of a subscription
}

// expectForMessage takes the packet id that stands for id, or the next that is free.
func (rs *replies) expectForMessage(id uint16) (uint16, *reply) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for rs.byID[id|messageIDs] != nil {
		id++
	}
	return rs.add(id | messageIDs)
}

// expectForFilters takes a packet id for a SUBSCRIBE or UNSUBSCRIBE.
func (rs *replies) expectForFilters() (uint16, *reply) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	for {
		rs.last = rs.last%(messageIDs-1) + 1
		if rs.byID[rs.last] == nil {
			return rs.add(rs.last)
		}
	}
}

func (rs *replies) add(id uint16) (uint16, *reply) {
	if rs.byID == nil {
		rs.byID = map[uint16]*reply{}
	}
	r := &reply{done: make(chan struct{})}
	rs.byID[id] = r
	return id, r
}

// settle reports whether the reply was expected.
func (rs *replies) settle(id uint16, reason string, codes ...byte) bool {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r := rs.byID[id]
	if r == nil {
		return false
	}
	delete(rs.byID, id)
	r.codes, r.reason = codes, reason
	close(r.done)
	return true
}
