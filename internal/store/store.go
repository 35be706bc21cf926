package store

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// ErrClosed is the result of a change that comes after Close.
var ErrClosed = errors.New("the service is stopping")

// maxUnwritten is how much may wait for the writer before the store is behind.
const maxUnwritten = 4 << 20

// A Store is safe for concurrent use.
type Store struct {
	clock
	dir       *directory
	log       *slog.Logger
	index     *index
	setAside  string
	syncDelay atomic.Int64 // a time.Duration; 0 syncs before every commit
	wake      chan struct{}
	running   sync.WaitGroup
	lost      error // why changes were still undone at Close

	unwritten atomic.Int64 // roughly, the memory that next and writing hold
	failure   atomic.Pointer[error]

	mu           sync.Mutex // never held across I/O
	next         round
	writing      []op    // what the writer has taken and not yet written; it comes before next
	lastApplied  *Commit // covers every batch so far
	lastShared   []byte  // of the last message in next
	sumOfQueues  int64   // of their Bytes
	queuedOnDisk int64
	queuedInRAM  int64
	writeFailure error
	syncFailure  error
	closed       bool
}

// A round is what the writer takes at one time.
type round struct {
	ops     []op
	turns   []*turn
	saves   map[wire.Key]int // the place in ops of each wait's last
	applied *Commit          // for the batches, if there are any
	queued  *Commit          // for the turns, if there are any
}

// push adds an op to the next round. The caller holds the lock.
func (s *Store) push(o op) {
	o.weight = o.ownBytes()
	if !sameSlice(o.value.Shared, s.lastShared) || o.kind != opAppend {
		o.weight += int64(len(o.value.Shared))
	}
	if o.kind == opAppend {
		s.lastShared = o.value.Shared
		s.queuedInRAM += o.weight
	}
	s.unwritten.Add(o.weight + opMemory)
	s.next.ops = append(s.next.ops, o)
}

// release undoes push's accounting. The caller holds the lock.
func (s *Store) release(o *op) {
	if o.kind == opAppend {
		s.queuedInRAM -= o.weight
	}
	s.unwritten.Add(-o.weight - opMemory)
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}

// SetSync changes [Options.Sync].
func (s *Store) SetSync(delay time.Duration) {
	s.syncDelay.Store(int64(delay))
	signal(s.wake)
}

// SetAside returns where a damaged store was moved at this start, or "".
func (s *Store) SetAside() string { return s.setAside }

// Behind reports whether so much is unwritten that publishers should wait for their commits.
func (s *Store) Behind() bool { return s.unwritten.Load() > maxUnwritten }

// QueuedBytes returns a close upper bound on what all queues hold, counting a shared message once.
func (s *Store) QueuedBytes() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return min(s.sumOfQueues, s.queuedOnDisk+s.queuedInRAM)
}

// Err returns why the disk takes no changes, or nil while it does. It names no
// path, so clients may be told of it.
func (s *Store) Err() error {
	if err := s.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// report sets writeFailure or syncFailure, and logs when the disk fails or mends.
func (s *Store) report(failure *error, err error) {
	s.mu.Lock()
	*failure = err
	var now *error
	if cause := cmp.Or(s.writeFailure, s.syncFailure); cause != nil {
		now = new(withoutPath(cause))
	}
	before := s.failure.Swap(now)
	s.mu.Unlock()
	switch {
	case now != nil && before == nil:
		s.log.Error("data_dir cannot be written; new durable waits and messages for stored sessions are refused, and other changes are held until it can", "error", err)
	case now == nil && before != nil:
		s.log.Info("data_dir can be written again")
	}
}

// Close writes and syncs what is left, and fails if it cannot. Call it once.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.mu.Unlock()
	signal(s.wake)
	s.running.Wait()
	return errors.Join(s.lost, s.dir.unlock())
}
