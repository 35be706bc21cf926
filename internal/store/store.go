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

// A Write changes one wait, and is always synced. With neither Save nor Forget
// it only takes its turn.
type Write struct {
	Save   *wire.DurableWait
	Forget *wire.Key
	// Once makes a write that fails give up, and is for a wait that was not stored
	// before. Any other write is tried until it succeeds, except that a failing
	// disk may drop one that only takes its turn.
	Once bool
	// AfterRetained, for a write that is tried Once, makes it give up if earlier
	// retained messages cannot be written. Otherwise it may pass them.
	AfterRetained bool
	// Then, if set, is called when the write has succeeded or given up, in the
	// order of the writes. It must not wait for another commit.
	Then func(error)
}

// A turn is a Write on its way.
type turn struct {
	Write
	replaces *turn // an earlier one, which is written when this is
	refusal  error // why the writer gave it up
	written  bool  // the syncer's own
}

func (w Write) changes() bool { return w.Save != nil || w.Forget != nil }

// A Commit is a group of changes that go to disk together.
type Commit struct {
	done chan struct{}
	err  error
}

func newCommit() *Commit { return &Commit{done: make(chan struct{})} }

func finishedCommit(err error) *Commit {
	c := newCommit()
	c.finish(err)
	return c
}

func (c *Commit) finish(err error) {
	if c != nil {
		c.err = err
		close(c.done)
	}
}

// Wait blocks until the changes have been tried and their functions called. It
// fails if any that must succeed has not yet done so; those are tried again.
func (c *Commit) Wait() error {
	<-c.done
	return c.err
}

// Done reports whether Wait would return at once.
func (c *Commit) Done() bool {
	select {
	case <-c.done:
		return true
	default:
		return false
	}
}

// Queue adds a write to the next commit of waits, and returns that commit.
func (s *Store) Queue(w Write) *Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return finishedCommit(ErrClosed)
	}
	t := &turn{Write: w}
	switch {
	case w.Save != nil:
		s.pushSave(t)
	case w.Forget != nil:
		delete(s.next.saves, *w.Forget)
		s.push(op{kind: opDelete, key: waitKey(*w.Forget), turn: t})
	}
	s.next.turns = append(s.next.turns, t)
	if s.next.queued == nil {
		s.next.queued = newCommit()
		signal(s.wake)
	}
	return s.next.queued
}

// pushSave lets a wait's later state take the place of an earlier one in the same
// round, since a wait that remembers much is saved often.
func (s *Store) pushSave(t *turn) {
	i, replaces := s.next.saves[t.Save.Key]
	switch {
	case t.Once:
		delete(s.next.saves, t.Save.Key)
	case replaces:
		t.replaces, s.next.ops[i].turn = s.next.ops[i].turn, t
		return
	case s.next.saves == nil:
		s.next.saves = map[wire.Key]int{t.Save.Key: len(s.next.ops)}
	default:
		s.next.saves[t.Save.Key] = len(s.next.ops)
	}
	s.push(op{kind: opPut, key: waitKey(t.Save.Key), turn: t})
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
