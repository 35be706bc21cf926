package store

// A Batch is a list of changes that a crash leaves whole or not at all. Its zero
// value is ready, and Apply empties it. Byte slices given to it must never change.
type Batch struct{ ops []op }

// A Message is the content of queue entries, and is read back as one slice. A
// large Shared that is the very slice of a recent message is stored once.
type Message struct{ Head, Shared, Tail []byte }

func (m *Message) size() int64 { return int64(len(m.Head) + len(m.Shared) + len(m.Tail)) }

// An Entry puts a message in a queue. Note is a few bytes that differ between queues.
type Entry struct {
	Queue *Queue
	Note  []byte
}

// Put sets one of the broker's records.
func (b *Batch) Put(name string, value []byte) {
	b.ops = append(b.ops, op{kind: opPut, key: key{recordSpace, name}, value: Message{Shared: value}})
}

// Delete removes one of the broker's records.
func (b *Batch) Delete(name string) {
	b.ops = append(b.ops, op{kind: opDelete, key: key{recordSpace, name}})
}

// Retain sets topic's retained message, or with nil clears it.
func (b *Batch) Retain(topic string, m *Retained) {
	o := op{kind: opDelete, key: key{retainedSpace, topic}}
	if m != nil {
		o.kind, o.value = opPut, m.encode()
	}
	b.ops = append(b.ops, o)
}

// Append adds m to the end of queues, and stores it once. It does not keep to.
func (b *Batch) Append(m Message, to []Entry) {
	entries := make([]entry, len(to))
	for i, e := range to {
		entries[i] = entry{queue: e.Queue, id: e.Queue.id, note: e.Note}
	}
	b.ops = append(b.ops, op{kind: opAppend, value: m, entries: entries})
}

// Remove takes an entry out of q, if it is there. That is cheapest for the oldest.
func (b *Batch) Remove(q *Queue, index uint64) {
	b.ops = append(b.ops, op{kind: opRemove, queue: q, id: q.id, index: index, count: 1})
}

// Drop empties q for good. Later changes to it are ignored, and its id is free again.
func (b *Batch) Drop(q *Queue) {
	b.ops = append(b.ops, op{kind: opDrop, queue: q, id: q.id})
}

// Empty reports whether b has no changes.
func (b *Batch) Empty() bool { return len(b.ops) == 0 }

// Apply makes b's changes, and empties b. Queues show them at once. The commit
// ends when they, and all batches before them, are as safe as [Options.Sync] asks.
func (s *Store) Apply(b *Batch) *Commit {
	defer b.reset()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return finishedCommit(ErrClosed)
	}
	before := len(s.next.ops)
	for i := range b.ops {
		o := &b.ops[i]
		if hasEffect := o.changeQueues(); hasEffect {
			o.more = true
			s.push(*o)
		}
	}
	if n := len(s.next.ops); n > before {
		s.next.ops[n-1].more = false
	} else if last := s.lastApplied; !last.Done() || last.err == nil {
		return last
	}
	if s.next.applied == nil {
		s.next.applied = newCommit()
		s.lastApplied = s.next.applied
		signal(s.wake)
	}
	return s.next.applied
}

func (b *Batch) reset() {
	clear(b.ops)
	b.ops = b.ops[:0]
}

// changeQueues applies o to the queues that it names, fills in what depends on
// them, and reports whether anything is left to write.
func (o *op) changeQueues() bool {
	switch o.kind {
	case opAppend:
		kept := o.entries[:0]
		for _, e := range o.entries {
			if !e.queue.dropped {
				e.index = e.queue.add(o.value.size())
				kept = append(kept, e)
			}
		}
		o.entries = kept
		return len(kept) > 0
	case opRemove:
		size, found := o.queue.remove(o.index)
		o.size = size
		return found
	case opDrop:
		first := !o.queue.dropped
		o.size = o.queue.drop()
		return first
	default:
		return true
	}
}
