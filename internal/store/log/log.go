package log

import (
	"cmp"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

// maxUnwritten is how much may wait for the writer before the log is behind.
const maxUnwritten = 4 << 20

// A Log is safe for concurrent use.
type Log struct {
	dir       *Dir
	logger    *slog.Logger
	index     *index
	writer    *writer
	journal   *journaled   // if set, there is no dir, index or writer
	syncDelay atomic.Int64 // a time.Duration; 0 syncs before every commit
	wake      queue.Signal
	running   sync.WaitGroup
	lost      error // why changes were still undone at Close

	salvaging sync.Mutex // held while a segment is mended, or taken out of the index
	salt      salt       // guarded by salvaging
	witness   Witness

	unwritten atomic.Int64 // roughly, the memory that next and writing hold
	failure   atomic.Pointer[error]

	spaceForQueues atomic.Int64 // how much more they may take, as last measured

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
	saves   map[Key]int // the place in ops of each key's last
	applied *Commit     // for the changes other than saves, if there are any
	queued  *Commit     // for the turns, if there are any
}

// push adds an op to the next round. The caller holds the lock.
func (l *Log) push(o op) {
	o.weight = o.ownBytes()
	if !sameSlice(o.value.Shared, l.lastShared) || o.kind != opAppend {
		o.weight += int64(len(o.value.Shared))
	}
	if o.kind == opAppend {
		l.lastShared = o.value.Shared
		l.queuedInRAM += o.weight
	}
	l.unwritten.Add(o.weight + opMemory)
	l.next.ops = append(l.next.ops, o)
}

// release undoes push's accounting. The caller holds the lock.
func (l *Log) release(o *op) {
	if o.kind == opAppend {
		l.queuedInRAM -= o.weight
	}
	l.unwritten.Add(-o.weight - opMemory)
}

// SetSync changes [Options.Sync].
func (l *Log) SetSync(delay time.Duration) {
	l.syncDelay.Store(int64(delay))
	l.wake.Raise()
}

// Behind reports whether so much is unwritten that publishers should wait for their commits.
func (l *Log) Behind() bool {
	if l.journal != nil {
		return l.journal.Behind()
	}
	return l.unwritten.Load() > maxUnwritten
}

// QueuedBytes returns a close upper bound on what all queues hold, counting a shared message once.
func (l *Log) QueuedBytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.sumOfQueues, l.queuedOnDisk+l.queuedInRAM)
}

// Err returns why the disk takes no changes, or nil while it does. It names no
// path, so clients may be told of it.
func (l *Log) Err() error {
	if l.journal != nil {
		return l.journal.Err()
	}
	if err := l.failure.Load(); err != nil {
		return *err
	}
	return nil
}

// report sets writeFailure or syncFailure, and logs when the disk fails or mends.
func (l *Log) report(failure *error, err error) {
	l.mu.Lock()
	*failure = err
	var now *error
	if cause := cmp.Or(l.writeFailure, l.syncFailure); cause != nil {
		now = new(withoutPath(cause))
	}
	before := l.failure.Swap(now)
	l.mu.Unlock()
	switch {
	case now != nil && before == nil:
		l.logger.Error("data_dir cannot be written; new durable waits and messages for stored sessions "+
			"are refused, and other changes are held until it can", "error", err)
	case now == nil && before != nil:
		l.logger.Info("data_dir can be written again")
	}
}

// Close writes and syncs what is left, and fails if it cannot. Call it once.
func (l *Log) Close() error {
	l.mu.Lock()
	l.closed = true
	l.mu.Unlock()
	if l.journal != nil {
		return l.journal.Close()
	}
	l.wake.Raise()
	l.running.Wait()
	return l.lost
}
