package store

import (
	"github.com/attesa-mqtt/attesa/internal/store/log"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Batch is a list of changes that a crash leaves whole or not at all. Its zero
// value is ready, and Apply empties it. What is given to it must never change.
//
// One that changes a wait, or has Sync, Once or Then, takes its turn: it is synced
// whatever [Options.Sync] says, and ends after all earlier ones of that kind.
type Batch struct {
	// Sync makes it take its turn, though it has no other reason to.
	Sync bool
	// Once makes its waits give up if they cannot be written, and is for those that
	// were not stored before. All else is tried until it succeeds, except that a
	// failing disk may drop a batch that only takes its turn.
	Once bool
	// AfterRetained, for a batch that is tried Once, makes it give up if earlier
	// retained messages cannot be written. Otherwise a lone wait may pass them.
	AfterRetained bool
	// Then is called when the batch has succeeded or given up. It must not wait for a commit.
	Then func(error)

	changes log.Batch
}

// SaveWait stores a durable wait, in place of any with its key.
func (b *Batch) SaveWait(w *wire.DurableWait) { b.changes.Save(waitKey(w.Key), (*savedWait)(w)) }

// ForgetWait removes a durable wait.
func (b *Batch) ForgetWait(k wire.Key) { b.changes.Forget(waitKey(k)) }

// SetRead records whether a wait's outcome has reached a reader. That needs no sync,
// and is taken back before the wait is forgotten.
func (b *Batch) SetRead(k wire.Key, read bool) {
	if key := readKey(k); read {
		b.changes.Put(key, Message{})
	} else {
		b.changes.Delete(key)
	}
}

// Put sets one of the broker's records.
func (b *Batch) Put(name string, value []byte) {
	b.changes.Put(log.Key{Space: recordSpace, Name: name}, Message{Shared: value})
}

// Delete removes one of the broker's records.
func (b *Batch) Delete(name string) { b.changes.Delete(log.Key{Space: recordSpace, Name: name}) }

// Retain sets topic's retained message, or with nil clears it.
func (b *Batch) Retain(topic string, m *Retained) {
	key := log.Key{Space: retainedSpace, Name: topic}
	if m == nil {
		b.changes.Delete(key)
	} else {
		b.changes.Put(key, m.encode())
	}
}

// Append adds m to the end of queues, and stores it once. It does not keep to.
func (b *Batch) Append(m Message, to []Entry) { b.changes.Append(m, to) }

// Remove takes an entry out of q, if it is there. That is cheapest for the oldest.
func (b *Batch) Remove(q *Queue, index uint64) { b.changes.Remove(q, index) }

// Drop empties q for good. Later changes to it are ignored, and its id is free again.
func (b *Batch) Drop(q *Queue) { b.changes.Drop(q) }

// Empty reports whether b has no changes.
func (b *Batch) Empty() bool { return b.changes.Empty() }

// Apply makes b's changes, and empties b. Queues show them at once. The commit
// ends when they, and all batches before them, are as safe as [Options.Sync] asks,
// or else when b's turn has ended.
func (s *Store) Apply(b *Batch) *Commit {
	b.changes.Sync = b.Sync
	b.changes.Once = b.Once
	b.changes.Then = b.Then
	if b.AfterRetained {
		b.changes.After = retainedSpace
	}
	*b = Batch{changes: b.changes}
	return s.log.Apply(&b.changes)
}
