package log

// This file is a log that has no directory, and gives its changes to a [Journal].

import (
	"encoding/binary"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/base/varint"
)

// A Change sets or deletes one of a journal's keys. Its value never changes.
type Change struct {
	Key     string
	Value   []byte
	Deleted bool
}

// A Journal keeps keys and values somewhere other than in a directory. It is safe for concurrent use.
type Journal interface {
	// Write makes changes after all earlier ones, whole or not at all, and never waits. Unless
	// they are urgent they may stay in memory until the commit is awaited. stored may be nil.
	// It is called before the commit ends, and never if that fails, since the changes may be there or not.
	Write(changes []Change, urgent bool, stored func(error)) *Commit
	// Behind is [Log.Behind].
	Behind() bool
	// Err returns why no change will ever be written again, or nil. It wraps [ErrClosed].
	Err() error
	// Close writes what is left, and fails if it cannot.
	Close() error
}

// NewCommit returns a commit for a [Journal], and the function that ends it. hurry
// is raised when somebody begins to wait for it.
func NewCommit(hurry queue.Signal) (c *Commit, finish func(error)) {
	c = newCommit()
	c.hurry = hurry
	return c, c.finish
}

// A journal's key is a space and a name. In entrySpace the name is a queue's id and an
// index, of eight bytes each, and the value is the note's length, the note and the message.
const (
	entrySpace     Space = 0
	entryKeyLength       = 1 + 8 + 8
)

// entryMemory is roughly what an entry takes beside its value, here and in the journal.
const entryMemory = 256

// journaled is what a log on a journal has in place of its files. The log's lock guards it.
type journaled struct {
	Journal
	entries map[string][]byte
	room    int64 // for those, in bytes
}

func (k Key) inJournal() string { return string([]byte{byte(k.Space)}) + k.Name }

func entryKey(id QueueID, index uint64) string {
	key := binary.BigEndian.AppendUint64([]byte{byte(entrySpace)}, uint64(id))
	return string(binary.BigEndian.AppendUint64(key, index))
}

// OnJournal returns a running log that goes on from a journal's values, which it does
// not change. Its queues stay in memory, and are out of space at room bytes.
func OnJournal(j Journal, values map[string][]byte, room int64) (*Log, Contents, error) {
	l := &Log{journal: &journaled{Journal: j, entries: map[string][]byte{}, room: room}}
	l.spaceForQueues.Store(room)
	c := Contents{Values: map[Key][]byte{}, Queues: map[QueueID]*Queue{}}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key != "" && Space(key[0]) != entrySpace {
			c.Values[Key{Space(key[0]), key[1:]}] = values[key]
		} else if err := l.restoreEntry(c.Queues, key, values[key]); err != nil {
			return nil, Contents{}, fmt.Errorf("the record %q: %w", key, err)
		}
	}
	return l, c, nil
}

// restoreEntry is given a queue's entries in order.
func (l *Log) restoreEntry(queues map[QueueID]*Queue, key string, value []byte) error {
	_, message, ok := splitEntry(value)
	if !ok || len(key) != entryKeyLength {
		return errors.New("it is no entry of a queue")
	}
	id := QueueID(binary.BigEndian.Uint64([]byte(key[1:])))
	if queues[id] == nil {
		queues[id] = l.NewQueue(id)
	}
	queues[id].SkipTo(binary.BigEndian.Uint64([]byte(key[9:])))
	queues[id].add(int64(len(message)))
	l.keepEntry(key, value)
	return nil
}

func splitEntry(value []byte) (note, message []byte, ok bool) {
	in := varint.Reader{Rest: value}
	note = in.Counted()
	return note, in.Rest, !in.Short
}

func (l *Log) keepEntry(key string, value []byte) Change {
	l.journal.entries[key] = value
	l.queuedInRAM += int64(len(value)) + entryMemory
	l.spaceForQueues.Store(l.journal.room - l.queuedInRAM)
	return Change{Key: key, Value: value}
}

func (l *Log) deleteEntry(key string) Change {
	l.queuedInRAM -= int64(len(l.journal.entries[key])) + entryMemory
	l.spaceForQueues.Store(l.journal.room - l.queuedInRAM)
	delete(l.journal.entries, key)
	return Change{Key: key, Deleted: true}
}

// applyToJournal is Apply. The caller holds the lock.
func (l *Log) applyToJournal(b *Batch) *Commit {
	changes := make([]Change, 0, len(b.ops))
	for i := range b.ops {
		switch o := &b.ops[i]; {
		case o.save != nil && o.kind == opPut:
			value, err := o.save.value.Encode(o.save.value.Bulk())
			if err != nil {
				panic(err) // no caller's value can fail
			}
			changes = append(changes, Change{Key: o.key.inJournal(), Value: slices.Clone(value)})
		case o.kind == opPut:
			value := slices.Concat(o.value.Head, o.value.Shared, o.value.Tail)
			changes = append(changes, Change{Key: o.key.inJournal(), Value: value})
		case o.kind == opDelete:
			changes = append(changes, Change{Key: o.key.inJournal(), Deleted: true})
		default:
			changes = l.changeEntries(changes, o)
		}
	}
	return l.journal.Write(changes, b.saves > 0 || b.Sync || b.Once || b.Then != nil, b.Then)
}

// changeEntries applies o to the queues that it names, and adds to changes what that takes.
func (l *Log) changeEntries(changes []Change, o *op) []Change {
	if o.kind == opDrop {
		for _, r := range o.queue.live {
			for index := r.first; index < r.end; index++ {
				changes = append(changes, l.deleteEntry(entryKey(o.id, index)))
			}
		}
	}
	if hasEffect := o.changeQueues(); hasEffect && o.kind == opRemove {
		return append(changes, l.deleteEntry(entryKey(o.id, o.index)))
	}
	for _, e := range o.entries {
		length := binary.AppendUvarint(nil, uint64(len(e.note)))
		value := slices.Concat(length, e.note, o.value.Head, o.value.Shared, o.value.Tail)
		changes = append(changes, l.keepEntry(entryKey(e.id, e.index), value))
	}
	return changes
}

// readJournaled adds to r all that it has room for.
func (q *Queue) readJournaled(r *reading) {
	q.log.mu.Lock()
	defer q.log.mu.Unlock()
	for _, run := range q.live[q.live.from(r.next):] {
		for index := max(run.first, r.next); index < run.end; index++ {
			note, message, _ := splitEntry(q.log.journal.entries[entryKey(q.id, index)])
			m := &Message{Shared: message}
			if !r.takes(m) {
				return
			}
			r.add(newItem(&entry{index: index, note: note}, m), m)
		}
	}
}
