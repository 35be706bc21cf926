package store

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/store/log"
)

type (
	// A Journal keeps a store's keys somewhere other than in data_dir.
	Journal = log.Journal
	// A Change is what a journal is given to write.
	Change = log.Change
)

// NewCommit is [log.NewCommit].
func NewCommit(hurry queue.Signal) (c *Commit, finish func(error)) { return log.NewCommit(hurry) }

// Journaled is a journal with what it held.
type Journaled struct {
	Journal
	Values map[string][]byte
	// Zero is when the service's clock stood at 0. The journal keeps that clock running between processes.
	Zero time.Time
	// Room is how many bytes queues may take, which stay in memory.
	Room int64
}

// OpenJournal returns a store that writes to a journal, and closes it. It has no backup.
func OpenJournal(j Journaled) (*Store, Contents, error) {
	l, found, err := log.OnJournal(j.Journal, j.Values, j.Room)
	if err != nil {
		return nil, Contents{}, err
	}
	contents, err := decodeContents(found)
	if err != nil {
		return nil, Contents{}, err
	}
	contents.sort()
	return &Store{clock: clock{started: j.Zero}, log: l, witness: &witness{}}, contents, nil
}

// InDataDir reports false for a store on a journal.
func (s *Store) InDataDir() bool { return s.dir != nil }
