package hold

// This file keeps a lease from running out while its renewal or release may be unread,
// as after the service has stood still. Such a hold is overdue: nobody else is given its
// slot or job, and it can still be renewed or released. A publish under it is refused, and ends it.

import (
	"container/heap"
	"time"
)

func (r *Registry) startLease(now time.Duration, h *Hold) {
	r.overdue.stop(&h.overdue)
	r.alarms.start(&h.lease, now+h.record.Lease)
}

func (r *Registry) leaseIsDue(at time.Duration, h *Hold) {
	if at <= r.horizon {
		r.end(at, h, ranOut)
		return
	}
	h.overdue.ring = func(now time.Duration) { r.end(now, h, ranOut) }
	r.overdue.start(&h.overdue, at)
}

// HeardUpTo says that every request up to horizon has been handled, and that later ones may
// be unread. No lease runs out beyond it. A new registry has no horizon.
func (r *Registry) HeardUpTo(now, horizon time.Duration) {
	r.horizon = horizon
	for len(r.overdue) > 0 && r.overdue[0].at <= horizon {
		heap.Pop(&r.overdue).(*alarm).ring(now)
	}
}

// HasOverdue reports whether a lease is waiting for [Registry.HeardUpTo].
func (r *Registry) HasOverdue() bool { return len(r.overdue) > 0 }

// RenewAll begins every lease again, after a time in which no holder could be heard.
func (r *Registry) RenewAll(now time.Duration) {
	for _, h := range r.listed {
		if h != nil {
			r.startLease(now, h)
		}
	}
}
