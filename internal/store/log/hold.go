package log

import (
	"cmp"
	"slices"
)

// writeSavesAlone lets saves pass the batches that a failing disk has not taken,
// so that a large message cannot hold them up. Nobody has been told that those
// batches are safe.
func (w *writer) writeSavesAlone() {
	if w.prepare != nil || w.owed > 0 || w.through != 0 {
		return
	}
	var saves, rest []op
	heldSpaces, heldSaves := map[Space]bool{}, map[Key]bool{}
	for _, o := range w.writing {
		switch s := o.save; {
		case s == nil:
			heldSpaces[o.key.Space] = o.key.Space != 0
			rest = append(rest, o)
		case !s.alone || heldSpaces[s.turn.after] || heldSaves[o.key]:
			heldSaves[o.key] = true
			rest = append(rest, o)
		default:
			o.more = false
			saves = append(saves, o)
		}
	}
	if len(saves) == 0 || len(rest) == 0 {
		return
	}
	rest[len(rest)-1].more = false
	w.mu.Lock()
	w.writing, w.spare = slices.Concat(saves, rest), nil
	w.mu.Unlock()
	written, _ := w.tail.appendAll(w.writing[:len(saves)]) // the disk counts as failing either way
	w.settle(written)
}

// hold shrinks what a failing disk has not taken, so that it stays within the
// size of the state that it describes. Saves that are tried once give up, and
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
		case o.save != nil && o.save.turn.once:
			o.save.turn.refusal, refused = withoutPath(w.failed), true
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
// A key's last save takes over the turns of those that it leaves out.
func (w *writer) neededOps() []*op {
	type entryOf struct {
		queue *Queue
		index uint64
	}
	needed := make([]*op, len(w.writing))
	replaced, removed, dropped := map[Key]bool{}, map[entryOf]bool{}, map[*Queue]bool{}
	type keptSave struct{ kept, next *save } // the one that will be written, and the one that comes next
	saves := map[Key]keptSave{}
	gone := func(e entry) bool { return dropped[e.queue] || removed[entryOf{e.queue, e.index}] }
	for i := len(w.writing) - 1; i >= 0; i-- {
		o := &w.writing[i]
		switch {
		case o.save != nil && (o.save.value == nil || o.save.turn.once):
			delete(saves, o.key)
		case o.save != nil:
			later := saves[o.key]
			saves[o.key] = keptSave{cmp.Or(later.kept, o.save), o.save}
			if later.kept != nil {
				later.next.earliest().replaces = o.save
				later.kept.alone = later.kept.alone && o.save.alone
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
