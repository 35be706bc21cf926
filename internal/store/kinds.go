package store

import (
	"encoding/json"
	"fmt"

	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// A Kind is a kind of record that its owner defines: values of type V by name,
// stored as JSON. A new kind takes a space from the list below, a row in
// docs/internals/storage.md, and one declaration beside V:
//
//	const holds = store.Kind[holdRecord](store.HoldSpace)
//
// V is then part of the format: whatever a release wrote must always be read.
type Kind[V any] log.Space

const firstKindSpace = 6

// The spaces of the kinds. Their numbers are part of the format, so add at the end.
const (
	HoldSpace     = firstKindSpace
	readSpace     = 10
	UnsentSpace   = 11
	LapseSpace    = 12
	UpstreamSpace = 13
)

// Put sets a record. It panics if V cannot be JSON.
func (k Kind[V]) Put(b *Batch, name string, v V) {
	text, err := encodeJSON(&v)
	if err != nil {
		panic(err)
	}
	b.changes.Put(log.Key{Space: log.Space(k), Name: name}, Message{Shared: text})
}

// Delete removes a record, if it is there.
func (k Kind[V]) Delete(b *Batch, name string) {
	b.changes.Delete(log.Key{Space: log.Space(k), Name: name})
}

// Load returns the records that the store held when it was opened.
func (k Kind[V]) Load(c *Contents) (map[string]V, error) {
	texts := c.kinds[log.Space(k)]
	records := make(map[string]V, len(texts))
	for name, text := range texts {
		var v V
		if err := json.Unmarshal(text, &v); err != nil {
			return nil, fmt.Errorf("data_dir: the record %q of space %d cannot be read: %w", name, k, err)
		}
		records[name] = v
	}
	return records, nil
}

// firstJobQueue divides the ids of queues: sessions have those below it.
const firstJobQueue QueueID = 1 << 48

// NewJobQueue is [Store.NewQueue] for the waiter, whose queues are numbered apart
// from the broker's and come back in [Contents.JobQueues].
func (s *Store) NewJobQueue(id QueueID) *Queue { return s.log.NewQueue(firstJobQueue + id) }

// takeQueues gives each queue to its owner.
func (c *Contents) takeQueues(all map[QueueID]*Queue) {
	for id, q := range all {
		if id >= firstJobQueue {
			c.JobQueues[id-firstJobQueue] = q
		} else {
			c.Queues[id] = q
		}
	}
}

func (c *Contents) addOfKind(k log.Key, text []byte) {
	if c.kinds[k.Space] == nil {
		c.kinds[k.Space] = map[string][]byte{}
	}
	c.kinds[k.Space][k.Name] = text
}
