// Package store is what the service keeps in data_dir: durable waits, retained
// messages, the broker's records and its queues, and the service's clock. It gives
// each its keys and its bytes. Package log stores those, and packages format1 and format2
// migrate what earlier releases wrote. docs/internals/storage.md has the format. On a
// cluster a [Journal] takes the directory's place.
//
// Every change is part of a [Batch], and [Store.Apply] never waits for the disk.
// Whatever a crash leaves is the batches up to some moment, each whole. Only on a
// failing disk may a batch of one wait pass those before it.
package store

import (
	"errors"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// Queues and commits are the log's, since they are bytes to the store too.
type (
	// A Commit is a group of batches that go to disk together.
	Commit = log.Commit
	// A Queue is a row of messages on disk.
	Queue = log.Queue
	// A QueueID names a queue.
	QueueID = log.QueueID
	// A Message is the content of queue entries.
	Message = log.Message
	// An Entry puts a message in a queue.
	Entry = log.Entry
	// An Item is an entry that was read.
	Item = log.Item
)

// ErrClosed is the result of a change that comes after Close.
var ErrClosed = log.ErrClosed

// A Store is safe for concurrent use.
type Store struct {
	clock
	dir     *log.Dir
	log     *log.Log
	witness *witness
	rewound time.Duration
}

// NewQueue returns an empty queue, and writes nothing. No other queue may have
// this id, unless it was dropped.
func (s *Store) NewQueue(id QueueID) *Queue { return s.log.NewQueue(id) }

// SetSync changes [Options.Sync].
func (s *Store) SetSync(delay time.Duration) { s.log.SetSync(delay) }

// Behind reports whether so much is unwritten that publishers should wait for their commits.
func (s *Store) Behind() bool { return s.log.Behind() }

// QueuedBytes returns a close upper bound on what all queues hold, counting a shared message once.
func (s *Store) QueuedBytes() int64 { return s.log.QueuedBytes() }

// Err returns why the disk takes no changes, or nil while it does. It names no
// path, so clients may be told of it.
func (s *Store) Err() error { return s.log.Err() }

// Close writes and syncs what is left, and fails if it cannot. Call it once.
func (s *Store) Close() error {
	if !s.InDataDir() {
		return s.log.Close()
	}
	return errors.Join(s.log.Close(), s.dir.Unlock())
}

// Together calls work, and stores all batches that are applied meanwhile whole or not at
// all through a crash. It must not wait for a commit, and the caller must hold no lock.
func (s *Store) Together(work func()) { s.log.Together(work) }
