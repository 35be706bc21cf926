package outbox

// This file lets a bridge leave messages in its queue, and go on with those behind them.

import (
	"cmp"
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/limits"
)

// aside is what the present connection has been sent, and has put off.
type aside struct {
	deliveries []delivery // of a queue in memory
	stored     int        // or else, how many
	first      uint64     // and the lowest of their indexes
}

func (a *aside) inMemory() int {
	if a == nil {
		return 0
	}
	return len(a.deliveries)
}

// SetAside frees a message's place in the window of a reader in this process. The
// message keeps its place in the queue, and the next connection is sent it again.
func (o *Outbox) SetAside(id uint16) {
	o.mu.Lock()
	defer o.mu.Unlock()
	i := o.find(id)
	if i < 0 {
		return
	}
	if o.aside == nil {
		o.aside = &aside{first: o.flying[i].index}
	}
	if d := o.flying[i]; d.stored {
		o.aside.stored++
		o.aside.first = min(o.aside.first, d.index)
	} else {
		o.aside.deliveries = append(o.aside.deliveries, d)
	}
	o.land(i)
}

// takeBackAside puts those messages in their places again.
func (o *Outbox) takeBackAside() {
	a := o.aside
	o.aside = nil
	switch {
	case a == nil:
	case a.stored > 0:
		o.disk.read = min(o.disk.read, a.first)
		o.disk.sent += a.stored
	default: // with new packet ids, since the old ones may have come round again
		sent := slices.Concat(a.deliveries, o.flying)
		slices.SortFunc(sent, func(a, b delivery) int { return cmp.Compare(a.index, b.index) })
		o.waiting = append(sent, o.waiting...)
		o.flying = nil
		o.resent = 0
	}
}

// NearlyFull reports whether the queue has reached three quarters of its limit.
func (o *Outbox) NearlyFull() bool {
	l := o.pool.Limits()
	if o.disk != nil {
		return limits.Bytes(o.disk.queue.Bytes()) > l.MaxStoredBytesPerClient/4*3
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.size.bytes > min(l.MaxQueuedBytesPerClient, l.MaxQueuedBytes/2)/4*3
}

// EachQueued visits what an offline session's queue holds. It may read all of that from the store.
func (o *Outbox) EachQueued(visit func(*route.Message, route.Envelope)) error {
	o.mu.Lock()
	held := slices.Concat(o.flying, o.waiting)
	from := uint64(0)
	end := uint64(0)
	if o.disk != nil {
		from, end = o.disk.read, o.disk.end
	}
	o.mu.Unlock()
	for {
		for _, d := range held {
			visit(d.message, d.envelope)
		}
		if from >= end {
			return nil
		}
		var err error
		held, from, err = o.readStored(from, end)
		if err != nil {
			return err
		}
	}
}
