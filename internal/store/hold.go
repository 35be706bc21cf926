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
	w.writing, w.spare = append(waits, rest...), nil
	w.mu.Unlock()
	written, _ := w.tail.appendAll(w.writing[:len(waits)]) // the disk counts as failing either way
	w.settle(written)
}

// hold shrinks what a failing disk has not taken, so that it stays within the
// size of the state that it describes. Writes that are tried once give up, and
// hold reports whether any did. Since later changes then stand for earlier ones,
// all that is left becomes one batch.
func (w *writer) hold() (refused bool) {
	taken := w.writing
	useless := make([]bool, len(taken))
	replaced := map[key]bool{}
	for i := len(taken) - 1; i >= 0; i-- {
		switch o := &taken[i]; {
		case o.turn != nil && o.turn.Once:
			o.turn.refusal = withoutPath(w.failed)
			useless[i], refused = true, true
		case o.turn != nil:
		case o.kind == opPut:
			useless[i], replaced[o.key] = replaced[o.key], true
		case o.kind == opDelete:
			_, onDisk := w.index.keys[w.index.hash(o.key)]
			useless[i], replaced[o.key] = replaced[o.key] || !onDisk && w.prepare == nil, true
		}
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	var held []op
	removals := map[*Queue]int{} // where in held each queue's last is
	for i := range taken {
		o := &taken[i]
		o.entries = slices.DeleteFunc(o.entries, func(e entry) bool { return e.queue.live.holding(e.index) == nil })
		last, hasRemoval := removals[o.queue]
		switch {
		case useless[i], o.kind == opAppend && len(o.entries) == 0:
			w.release(o)
		case o.kind == opRemove && hasRemoval && held[last].index+held[last].count == o.index:
			held[last].count += o.count
			held[last].size += o.size
			w.release(o)
		default:
			if o.kind == opRemove {
				removals[o.queue] = len(held)
			}
			o.more = true
			held = append(held, *o)
		}
	}
	if len(held) > 0 {
		held[len(held)-1].more = false
	}
	w.writing, w.spare, w.heldBytes = held, nil, w.unwritten.Load()
	return refused
}
