package hold

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Stored is what a store had at the start.
type Stored struct {
	Records map[string][]byte
	Queues  []QueueID // those that have jobs
	// Rewound is when the store last lost changes that had been confirmed, because it
	// was restored from a backup or was damaged. It is 0 if it never has.
	Rewound time.Duration
	// Terms reads the request that created a queue.
	Terms func(request []byte) (wire.Terms, error)
	// Jobs does a read at once.
	Jobs func(Read) ([]StoredJob, error)
}

// contents are the records, decoded.
type contents struct {
	counters counters
	lease    counters
	holds    []holdRecord
	queues   []queueRecord
	states   []queueState
	retries  []retryRecord
}

// Restore fills a new registry, whatever the limits are. Every lease begins again.
//
// A store that was rewound may have holds that had ended, and lack some that last. So
// none of its holds counts, and no new one is given until any lease must have run out.
func (r *Registry) Restore(now time.Duration, stored Stored) error {
	c, err := decode(stored.Records)
	if err != nil {
		return err
	}
	r.counters = c.counters
	r.counters.Fence = max(r.counters.Fence, c.lease.Fence)
	r.counters.LongestLease = max(r.counters.LongestLease, c.lease.LongestLease)
	rewound := stored.Rewound != 0 && stored.Rewound != r.counters.Rewound
	r.counters.Rewound = stored.Rewound
	queues, err := r.restoreQueues(&c, &stored)
	if err != nil {
		return err
	}
	for _, rec := range c.holds {
		r.counters.Fence = max(r.counters.Fence, rec.Fence)
		r.counters.LongestLease = max(r.counters.LongestLease, rec.Lease)
		if rewound {
			c.retries = r.discard(rec, c.retries)
		} else if err := r.restoreHold(now, rec, queues[rec.Queue], &stored); err != nil {
			return err
		}
	}
	for _, rec := range c.retries {
		switch q := queues[rec.Queue]; {
		case q == nil:
			r.erase(retryKey(rec.Queue, rec.Seq))
		case !q.tried[rec.Seq]:
			q.noteTried(rec.Seq)
			r.addRetry(now, q, rec)
		}
	}
	if rewound {
		for _, q := range queues {
			r.skip(q)
		}
	}
	if rewound || r.counters.Paused {
		r.startPause(now)
	}
	return nil
}

func decode(records map[string][]byte) (c contents, err error) {
	for _, key := range slices.Sorted(maps.Keys(records)) {
		switch kind, _, _ := strings.Cut(key, "."); kind {
		case countersKey:
			err = json.Unmarshal(records[key], &c.counters)
		case leaseKey:
			err = json.Unmarshal(records[key], &c.lease)
		case holdKind:
			err = decodeInto(&c.holds, records[key])
		case queueKind:
			err = decodeInto(&c.queues, records[key])
		case stateKind:
			err = decodeInto(&c.states, records[key])
		case retryKind:
			err = decodeInto(&c.retries, records[key])
		default:
			err = errors.New("it is of no known kind")
		}
		if err != nil {
			return c, fmt.Errorf("the record %q of locks and queues cannot be read: %w", key, err)
		}
	}
	return c, nil
}

func decodeInto[R holdRecord | queueRecord | queueState | retryRecord](all *[]R, text []byte) error {
	var one R
	err := json.Unmarshal(text, &one)
	*all = append(*all, one)
	return err
}

// restoreQueues also drops what damage has left of a queue that is gone.
func (r *Registry) restoreQueues(c *contents, stored *Stored) (map[QueueID]*Queue, error) {
	queues := map[QueueID]*Queue{}
	slices.SortFunc(c.queues, func(a, b queueRecord) int { return int(b.ID) - int(a.ID) })
	for _, rec := range c.queues {
		r.lastQueue = max(r.lastQueue, rec.ID)
		name := QueueName{rec.User, rec.Name}
		if r.queues[name] != nil { // a later queue has its name
			r.erase(queueKey(rec.ID))
			continue
		}
		terms, err := stored.Terms(rec.Request)
		if err != nil {
			return nil, fmt.Errorf("queue %q cannot be read: %w", rec.Name, err)
		}
		queues[rec.ID] = r.addQueue(rec.ID, name, terms)
		queues[rec.ID].Since = rec.Since
	}
	for _, state := range c.states {
		if q := queues[state.ID]; q != nil {
			q.state, q.missed, q.newest = state, state.Missed, state.LastSeq
		} else {
			r.erase(stateKey(state.ID))
		}
	}
	for _, id := range stored.Queues {
		r.lastQueue = max(r.lastQueue, id)
		if q := queues[id]; q != nil {
			q.more = true
		} else {
			e := r.effect()
			e.Changes.Dropped = append(e.Changes.Dropped, id)
		}
	}
	return queues, nil
}

// discard forgets a hold, and adds its job to retries.
func (r *Registry) discard(rec holdRecord, retries []retryRecord) []retryRecord {
	r.erase(holdKey(rec.Fence))
	r.noteLapse(rec.Fence, true)
	if rec.Queue == 0 {
		return retries
	}
	again := rec.retry()
	r.put(retryKey(again.Queue, again.Seq), &again)
	return append(retries, again)
}

func (r *Registry) restoreHold(now time.Duration, rec holdRecord, q *Queue, stored *Stored) error {
	h := &Hold{record: rec, queue: q, used: true}
	switch {
	case rec.Queue == 0:
		name, err := class.FromTopic(rec.Lock)
		if err != nil {
			return fmt.Errorf("the lock of fence %d cannot be read: %w", rec.Fence, err)
		}
		r.openLock(name, rec.Slots).seat(h)
	case q != nil:
		found, err := stored.Jobs(Read{Queue: q, From: rec.Seq, Count: 1, Bytes: readBytes})
		if err != nil {
			return fmt.Errorf("queue %q: %w", q.Name, err)
		}
		q.noteTried(rec.Seq)
		h.job = r.load(q, only(rec.Seq, found))
	}
	if h.lock == nil && h.job == nil {
		r.erase(holdKey(rec.Fence))
		return nil
	}
	if q != nil {
		q.seat(h)
	}
	r.holds[rec.Fence] = h
	r.begin(now, h)
	return nil
}

func (q *Queue) noteTried(seq uint64) {
	if q.tried == nil {
		q.tried = map[uint64]bool{}
	}
	q.tried[seq] = true
	q.newest = max(q.newest, seq)
}

// LastSeq returns a seq that the queue's next job must be above.
func (q *Queue) LastSeq() uint64 { return q.newest }

func (r *Registry) startPause(now time.Duration) {
	r.counters.Paused = true
	r.put(countersKey, &r.counters)
	r.pause.ring = func(time.Duration) {
		r.counters.Paused = false
		r.put(countersKey, &r.counters)
		for _, l := range r.locks {
			r.touch(&l.line)
		}
		for _, q := range r.queues {
			r.touch(&q.line)
		}
	}
	r.alarms.start(&r.pause, now+r.counters.LongestLease)
}
