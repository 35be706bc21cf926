package store

import "slices"

// writeWaitsAlone lets waits pass the batches that a failing disk has not taken,
// so that a large message cannot hold an outcome up. Nobody has been told that
// those batches are safe.
func (w *writer) writeWaitsAlone() {
	if w.prepare != nil || w.owed > 0 || w.through != 0 {
		return
	}
	var waits, rest []op
	retained := false
	for _, o := range w.writing {
		retained = retained || o.key.space == retainedSpace
		if o.turn == nil || o.turn.AfterRetained && retained {
			rest = append(rest, o)
		} else {
			o.more = false
			waits = append(waits, o)
		}
	}
	if len(waits) == 0 || len(rest) == 0 {
		return
	}
	rest[len(rest)-1].more = false
	w.mu.Lock()
	w.writing, w.spare = slices.Concat(waits, rest), nil
	w.mu.Unlock()
	written, _ := w.tail.appendAll(w.writing[:len(waits)]) // the disk counts as failing either way
	w.settle(written)
}

// hold shrinks what a failing disk has not taken, so that it stays within the
// size of the state that it describes. Writes that are tried once give up, and
// hold reports whether any did. Since later changes then stand for earlier ones,
// all that is left becomes one batch.
func (w *writer) hold() (refused bool) {
	needed := w.neededOps()
	var held []op
	removals := map[*Queue]int{} // where in held each queue's last is
	w.mu.Lock()
	defer w.mu.Unlock()
	for i := range w.writing {
		o := &w.writing[i]
		last, hasRemoval := removals[o.queue]
		switch {
		case o.turn != nil && o.turn.Once:
			o.turn.refusal, refused = withoutPath(w.failed), true
			w.release(o)
		case needed[i] == nil:
			w.release(o)
		case o.kind == opRemove && hasRemoval && held[last].index+held[last].count == o.index:
			held[last].count += o.count
			held[last].size += o.size
			w.release(o)
		default:
			if o.kind == opRemove {
				removals[o.queue] = len(held)
			}
			held = append(held, *needed[i])
			held[len(held)-1].more = true
		}
	}
	if len(held) > 0 {
		held[len(held)-1].more = false
	}
	w.writing, w.spare, w.heldBytes = held, nil, w.unwritten.Load()
	return refused
}

// neededOps returns what is left of each op that was taken, given those after it.
// A wait's last save takes over the turns of those that it leaves out.
func (w *writer) neededOps() []*op {
	type entryOf struct {
		queue *Queue
		index uint64
	}
	needed := make([]*op, len(w.writing))
	replaced, removed, dropped := map[key]bool{}, map[entryOf]bool{}, map[*Queue]bool{}
	saves := map[key]*turn{} // of each wait, the one that comes next
	gone := func(e entry) bool { return dropped[e.queue] || removed[entryOf{e.queue, e.index}] }
	for i := len(w.writing) - 1; i >= 0; i-- {
		o := &w.writing[i]
		switch {
		case o.turn != nil && (o.turn.Save == nil || o.turn.Once):
			delete(saves, o.key)
		case o.turn != nil:
			later := saves[o.key]
			saves[o.key] = o.turn
			if later != nil {
				later.earliest().replaces = o.turn
				continue
			}
		case o.kind == opPut || o.kind == opDelete:
			_, onDisk := w.index.keys[w.index.hash(o.key)]
			useless := replaced[o.key] || o.kind == opDelete && !onDisk && w.prepare == nil
			replaced[o.key] = true
			if useless {
				continue
			}
		case o.kind == opDrop:
			dropped[o.queue] = true
		case o.kind == opRemove && o.index >= o.queue.unwritten:
			removed[entryOf{o.queue, o.index}] = true
			continue
		case slices.ContainsFunc(o.entries, gone):
			o = new(*o)
			o.entries = slices.DeleteFunc(slices.Clone(o.entries), gone)
			if len(o.entries) == 0 {
				continue
			}
		}
		needed[i] = o
	}
	return needed
}
