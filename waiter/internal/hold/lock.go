package hold

import (
	"slices"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A lock exists while it has a holder or a request.
type lock struct {
	line
	name    class.Class
	slots   int
	holders []*Hold // by slot; nil where that is free
	held    int
}

func (r *Registry) openLock(name class.Class, slots int) *lock {
	l := r.locks[name]
	if l == nil {
		l = &lock{name: name}
		l.lock = l
		r.locks[name] = l
	}
	l.slots = slots
	return l
}

func (r *Registry) serveLock(l *lock) {
	for l.held < l.slots {
		req := r.next(&l.line)
		if req == nil {
			break
		}
		h := &Hold{record: holdRecord{
			Lock:     l.name.Topic(),
			Slots:    l.slots,
			Slot:     l.lowestFree(),
			ClientID: req.ClientID,
		}}
		l.seat(h)
		r.grant(req, h)
	}
	if !l.inUse() {
		delete(r.locks, l.name)
	}
}

func (l *lock) inUse() bool { return l.held > 0 || l.Len() > 0 }

func (l *lock) lowestFree() int {
	if l.held == len(l.holders) {
		return l.held
	}
	return slices.Index(l.holders, nil)
}

func (l *lock) seat(h *Hold) {
	for len(l.holders) <= h.record.Slot {
		l.holders = append(l.holders, nil)
	}
	l.holders[h.record.Slot], h.lock = h, l
	l.held++
}

func (r *Registry) freeSlot(h *Hold) {
	h.lock.holders[h.record.Slot] = nil
	h.lock.held--
	r.touch(&h.lock.line)
}

// Revoke takes the locks from the users who may no longer have them. Their fences
// are of no use from now on, but each slot stays taken until its lease runs out,
// because its holder may be acting until then.
func (r *Registry) Revoke(mayHold func(user, clientID string, lock class.Class) bool) {
	for fence, h := range r.holds {
		if h.lock == nil || h.record.Revoked || mayHold(h.record.User, h.record.ClientID, h.lock.name) {
			continue
		}
		r.forgetKey(h)
		h.record.Revoked = true
		h.record.User, h.record.ClientID = "", ""
		h.record.ReplyTo, h.record.ID = "", ""
		r.put(holdKey(fence), &h.record)
	}
}
