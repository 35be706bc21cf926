package waiter

// This file is all that locks and queues know of the store.

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
)

// A holdStore keeps the records and jobs of package hold. Whatever a crash leaves
// is its writes up to some moment, each whole. Only Load and Read may wait.
type holdStore interface {
	// Load returns what the store had at the start.
	Load(*store.Contents) (hold.Stored, error)
	// Open readies a queue, whose next job gets a seq above last.
	Open(q hold.QueueID, last uint64)
	// Write makes changes. It calls stored, on another goroutine, once they and all earlier ones are safe.
	Write(changes hold.Changes, stored func()) link.Event
	// Append is Write for a new job, which becomes part of what r commits.
	Append(r *link.Receipt, q hold.QueueID, head, value []byte, stored func())
	// Read has no data for a job that damage has cost.
	Read(hold.Read) ([]hold.StoredJob, error)
	// Len counts a queue's jobs.
	Len(q hold.QueueID) int
	// Full returns why a queue takes no job of this size, or nil if it does.
	Full(q hold.QueueID, size limits.Bytes, l *limits.Limits) *noRoom
	// Err returns why nothing can be written just now, if that is so.
	Err() error
}

// noRoom is why a job is dropped.
type noRoom struct {
	drop  stats.Drop
	limit string
}

const holdRecords = store.Kind[json.RawMessage](store.HoldSpace)

// inDataDir is the holdStore in data_dir, or in the journal that takes its place.
type inDataDir struct {
	*store.Store
	mu     sync.Mutex
	queues map[hold.QueueID]*store.Queue
}

func (d *inDataDir) Load(contents *store.Contents) (hold.Stored, error) {
	records, err := holdRecords.Load(contents)
	stored := hold.Stored{Records: map[string][]byte{}, Jobs: d.Read}
	for key, text := range records {
		stored.Records[key] = text
	}
	d.queues = map[hold.QueueID]*store.Queue{}
	for id, q := range contents.JobQueues {
		d.queues[hold.QueueID(id)] = q
	}
	stored.Rewound, _ = d.Rewound()
	stored.Queues = slices.Sorted(maps.Keys(d.queues))
	return stored, err
}

func (d *inDataDir) Open(id hold.QueueID, last uint64) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.queues[id] == nil {
		d.queues[id] = d.NewJobQueue(store.QueueID(id))
	}
	d.queues[id].SkipTo(last + 1)
}

// queue returns nil for one that was dropped.
func (d *inDataDir) queue(id hold.QueueID) *store.Queue {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.queues[id]
}

func (d *inDataDir) Write(changes hold.Changes, stored func()) link.Event {
	b := store.Batch{Then: func(error) { stored() }}
	for _, r := range changes.Records {
		if r.Value == nil {
			holdRecords.Delete(&b, r.Key)
		} else {
			holdRecords.Put(&b, r.Key, r.Value)
		}
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, job := range changes.Removed {
		b.Remove(d.queues[job.Queue], job.Seq)
	}
	for _, id := range changes.Dropped {
		b.Drop(d.queues[id])
		delete(d.queues, id)
	}
	return d.Apply(&b)
}

func (d *inDataDir) Append(r *link.Receipt, id hold.QueueID, head, value []byte, stored func()) {
	b := r.Batch(d.Store)
	b.Append(store.Message{Head: head, Shared: value}, []store.Entry{{Queue: d.queue(id)}})
	earlier := b.Then
	b.Then = func(err error) {
		if earlier != nil {
			earlier(err)
		}
		stored()
	}
}

func (d *inDataDir) Read(read hold.Read) ([]hold.StoredJob, error) {
	q := d.queue(read.Queue.ID)
	if q == nil {
		return nil, nil
	}
	items, err := q.Read(read.From, read.Count, read.Bytes)
	jobs := make([]hold.StoredJob, len(items))
	for i, item := range items {
		jobs[i].Seq = item.Index
		if !item.Lost {
			jobs[i].Data = item.Message
		}
	}
	return jobs, err
}

func (d *inDataDir) Len(id hold.QueueID) int { return d.queue(id).Len() }

// keepingUp is the size of a queue that other queues cannot crowd out.
const keepingUp = 64 * limits.KiB

func (d *inDataDir) Full(id hold.QueueID, size limits.Bytes, l *limits.Limits) *noRoom {
	q := d.queue(id)
	held := limits.Bytes(q.Bytes()) + size
	switch {
	case d.Behind() && d.Err() != nil:
		return &noRoom{stats.DiskFailure, fmt.Sprintf("data_dir cannot be written (%v)", d.Err())}
	case q.OutOfSpace() && !d.InDataDir():
		return &noRoom{stats.WorkQueueFull, "limits.max_queued_bytes, since with jetstream jobs are in memory too"}
	case q.OutOfSpace():
		return &noRoom{stats.WorkQueueFull, "the disk of data_dir is nearly full"}
	case held > l.MaxStoredBytesPerClient:
		return &noRoom{stats.WorkQueueFull, "limits.max_stored_bytes_per_client"}
	case held > keepingUp && limits.Bytes(d.QueuedBytes())+size > l.MaxStoredBytes:
		return &noRoom{stats.WorkQueueFull, "limits.max_stored_bytes"}
	}
	return nil
}
