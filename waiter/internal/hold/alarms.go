package hold

import (
	"container/heap"
	"time"
)

// An alarm is something that time will do. Its zero value is not set.
type alarm struct {
	at    time.Duration
	ring  func(at time.Duration)
	place int // in the heap, from 1
}

func (a *alarm) set() bool { return a.place > 0 }

// alarms are a [heap.Interface], the earliest first.
type alarms []*alarm

func (h alarms) Len() int           { return len(h) }
func (h alarms) Less(i, j int) bool { return h[i].at < h[j].at }

func (h alarms) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].place, h[j].place = i+1, j+1
}

func (h *alarms) Push(a any) {
	*h = append(*h, a.(*alarm))
	a.(*alarm).place = len(*h)
}

func (h *alarms) Pop() any {
	last := len(*h) - 1
	a := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	a.place = 0
	return a
}

func (h *alarms) start(a *alarm, at time.Duration) {
	a.at = at
	if a.set() {
		heap.Fix(h, a.place-1)
	} else {
		heap.Push(h, a)
	}
}

func (h *alarms) stop(a *alarm) {
	if a.set() {
		heap.Remove(h, a.place-1)
	}
}

// NextAlarm returns when Expire next has work to do, or 0 for never.
func (r *Registry) NextAlarm() time.Duration {
	if len(r.alarms) == 0 {
		return 0
	}
	return r.alarms[0].at
}

// Expire does all that was due by now. Every call that looks at a hold does this
// first, so a late timer lengthens no lease.
func (r *Registry) Expire(now time.Duration) {
	for len(r.alarms) > 0 && r.alarms[0].at <= now {
		a := heap.Pop(&r.alarms).(*alarm)
		a.ring(a.at)
	}
}
