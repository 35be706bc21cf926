// Package store keeps durable waits and retained messages in one bbolt file.
//
// Callers never wait for the disk unless they ask to. One goroutine commits all
// that was queued during its last commit together, so concurrent clients share
// a sync, and then calls each write's function, in the order they were queued.
package store

import (
	"cmp"
	"errors"
	"log/slog"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// ErrClosed is the result of a write that comes after Close.
var ErrClosed = errors.New("the service is stopping")

// A Store is safe for concurrent use.
type Store struct {
	db         *bolt.DB
	unwritable error // why db is nil
	log        *slog.Logger
	clock
	hasWaits bool  // the committing goroutine's own
	lost     error // why writes were still undone at Close

	wake    chan struct{}
	stopped chan struct{}

	mu       sync.Mutex
	next     *Commit              // nil when nothing is queued
	retained map[string]*Retained // to be written; nil for a deletion
	failure  error                // of the last transaction
	closed   bool
}

// A Write changes one wait. With neither Save nor Forget it only takes its turn.
type Write struct {
	Save   *wire.DurableWait
	Forget *wire.Key
	// Once makes a write that fails give up. Any other is tried until it succeeds,
	// except that a failing disk may drop one that only takes its turn.
	Once bool
	// AfterRetained, for a write that is tried Once, puts the retained messages on
	// disk as they are now before it. If they cannot be, the write gives up.
	AfterRetained bool
	// Then, if set, is called when the write has succeeded or given up. It must
	// not wait for another commit.
	Then func(error)
}

func (w Write) changes() bool { return w.Save != nil || w.Forget != nil }

// A Commit is a group of writes that go to disk together.
type Commit struct {
	writes []Write
	done   chan struct{}
	err    error
}

// Wait blocks until the writes have been tried and their functions called. It
// fails if any that must succeed has not yet done so.
func (c *Commit) Wait() error {
	<-c.done
	return c.err
}

// Options say how a store is kept.
type Options struct {
	Wall func() time.Time // the wall clock
	Log  *slog.Logger
}

// Open reads or creates the store in dir.
func Open(dir string, o Options) (*Store, Contents, error) {
	db, contents, unwritable, err := openFile(dir)
	if err != nil {
		return nil, Contents{}, err
	}
	return start(db, unwritable, &contents, o.Wall, o.Log), contents, nil
}

func start(db *bolt.DB, unwritable error, contents *Contents, wall func() time.Time, log *slog.Logger) *Store {
	if unwritable != nil {
		log.Error("data_dir cannot be written; durable waits are refused until a restart finds it mended", "error", unwritable)
	}
	s := &Store{
		db: db, unwritable: unwritable, failure: unwritable, log: log,
		clock: resumeClock(contents, wall), hasWaits: len(contents.Waits) > 0,
		wake: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	go s.run()
	return s
}

// Queue adds a write to the next commit, and returns that commit.
func (s *Store) Queue(w Write) *Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return &Commit{done: s.stopped, err: ErrClosed}
	}
	if s.next == nil {
		s.next = &Commit{done: make(chan struct{})}
		s.signal()
	}
	s.next.writes = append(s.next.writes, w)
	return s.next
}

func (s *Store) signal() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Retain records topic's retained message, or with nil that it has none. This
// is written behind: within a second, before a later write that is
// AfterRetained, and before Close returns.
func (s *Store) Retain(topic string, message *Retained) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.unwritable != nil {
		return
	}
	if s.retained == nil {
		s.retained = map[string]*Retained{}
	}
	s.retained[topic] = message
}

// Err returns why the last write failed, or nil if it did not.
func (s *Store) Err() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.failure
}

// Close writes what is queued and closes the file. Call it once.
func (s *Store) Close() error {
	s.mu.Lock()
	s.closed = true
	s.signal()
	s.mu.Unlock()
	<-s.stopped
	if s.db == nil {
		return s.lost
	}
	return errors.Join(cmp.Or(s.lost, s.Err()), s.db.Close())
}
