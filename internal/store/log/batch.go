package log

// A Batch is a list of changes that a crash leaves whole or not at all. Its zero
// value is ready, and Apply empties it. Byte slices given to it must never change.
//
// One that saves or forgets a key, or has Sync, Once or Then, takes its turn: it is
// synced whatever [Options.Sync] says, and ends after all earlier ones of that kind.
type Batch struct {
	// Sync makes it take its turn, though it has no other reason to.
	Sync bool
	// Once makes its saves give up if they fail, and is for keys that are not
	// stored yet. All else is tried until it succeeds, except that a failing disk
	// may drop a batch that only takes its turn.
	Once bool
	// After, for a batch that is tried Once, makes it give up if earlier changes
	// in this space cannot be written. Otherwise a lone save may pass them.
	After Space
	// Then is called when the batch has succeeded or given up. It must not wait for a commit.
	Then func(error)

	ops   []op
	saves int
}

// An Encoder is a value that becomes bytes only if it is still its key's last
// when the writer comes to it. It must never change.
type Encoder interface {
	// Bulk returns a part that may be large, and changes little between saves.
	// It is stored in pieces, and only those that have changed are written.
	Bulk() []byte
	// Encode returns the value, which must include the end of Bulk that fills no piece.
	Encode(endOfBulk []byte) ([]byte, error)
}

// A Message is the content of queue entries, and is read back as one slice. A
// large Shared that is the very slice of a recent message is stored once.
type Message struct{ Head, Shared, Tail []byte }

func (m *Message) size() int64 { return int64(len(m.Head) + len(m.Shared) + len(m.Tail)) }

// An Entry puts a message in a queue. Note is a few bytes that differ between queues.
type Entry struct {
	Queue *Queue
	Note  []byte
}

// Put sets a key.
func (b *Batch) Put(k Key, value Message) {
	b.ops = append(b.ops, op{kind: opPut, key: k, value: value})
}

// Delete removes a key that was put.
func (b *Batch) Delete(k Key) { b.ops = append(b.ops, op{kind: opDelete, key: k}) }

// Save sets a key that is always synced, and is never given to Put or Delete.
func (b *Batch) Save(k Key, value Encoder) {
	b.ops = append(b.ops, op{kind: opPut, key: k, save: &save{value: value}})
	b.saves++
}

// Forget removes a key that was saved.
func (b *Batch) Forget(k Key) {
	b.ops = append(b.ops, op{kind: opDelete, key: k, save: &save{}})
	b.saves++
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

// Settle says that b has the consequences of [Contents.Gap], so the next start need not hear of it.
func (b *Batch) Settle() { b.ops = append(b.ops, op{kind: opSettled}) }

// Empty reports whether b has no changes.
func (b *Batch) Empty() bool { return len(b.ops) == 0 }

// Apply makes b's changes, and empties b. Queues show them at once. The commit
// ends when they, and all batches before them, are as safe as [Options.Sync] asks,
// or else when b's turn has ended.
func (l *Log) Apply(b *Batch) *Commit {
	defer b.reset()
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.closed {
		return finishedCommit(ErrClosed)
	}
	if l.journal != nil {
		return l.applyToJournal(b)
	}
	if b.saves == 0 && !b.Sync && !b.Once && b.Then == nil {
		return l.commitOfChanges(l.pushAll(b, nil))
	}
	t := &turn{once: b.Once, after: b.After, then: b.Then}
	t.changes = l.pushAll(b, t)
	if len(b.ops) > b.saves {
		l.commitOfChanges(t.changes) // which a later empty batch is given
	}
	return l.takeTurn(t)
}

// pushAll adds a batch to the next round, and reports whether it changes anything.
func (l *Log) pushAll(b *Batch, t *turn) (changes bool) {
	before := len(l.next.ops)
	for i := range b.ops {
		o := &b.ops[i]
		o.more = true
		if o.save != nil {
			o.save.turn, o.save.alone = t, len(b.ops) == 1
			l.pushSave(*o)
		} else if hasEffect := o.changeQueues(); hasEffect {
			l.push(*o)
		}
	}
	n := len(l.next.ops)
	if n > before {
		l.next.ops[n-1].more = false
	}
	return n > before || b.saves > 0
}

// commitOfChanges returns one that covers all so far. It is an earlier one if nothing is new.
func (l *Log) commitOfChanges(isNew bool) *Commit {
	if last := l.lastApplied; !isNew && (!last.Done() || last.err == nil) {
		return last
	}
	if l.next.applied == nil {
		l.next.applied = newCommit()
		l.next.applied.hurry = l.writer.syncer.wake
		l.lastApplied = l.next.applied
		l.wake.Raise()
	}
	return l.next.applied
}

func (b *Batch) reset() {
	clear(b.ops)
	*b = Batch{ops: b.ops[:0]}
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
