package log

import (
	"cmp"
	"slices"
)

// maxHeldTurns is the number of failed batches past which those that only take
// their turn are dropped. The others are bounded by the number of saved keys.
const maxHeldTurns = 20_000

// A turn is a batch that is synced whatever [Options.Sync] says, on its way.
// Turns end in the order in which they came.
type turn struct {
	once    bool
	after   Space
	then    func(error)
	changes bool
	added   []Key // what it saves, if it is tried once
	refusal error // why the writer gave it up
	written bool  // the syncer's own
}

// A save is what an op of [Batch.Save] or [Batch.Forget] has beside its key.
type save struct {
	value    Encoder // nil forgets the key
	turn     *turn
	alone    bool  // its batch has nothing else, so it can be moved
	replaces *save // an earlier one, which is written when this is
	pieces   []op  // of its bulk, as written before its value
}

// earliest returns the first of the saves that s stands for.
func (s *save) earliest() *save {
	for s.replaces != nil {
		s = s.replaces
	}
	return s
}

// takeTurn adds a turn to the next round. The caller holds the lock.
func (l *Log) takeTurn(t *turn) *Commit {
	l.next.turns = append(l.next.turns, t)
	if l.next.queued == nil {
		l.next.queued = newCommit()
		l.wake.Raise()
	}
	return l.next.queued
}

// pushSave lets a key's later value take the place of an earlier one in the same
// round, since some are large and saved often. The caller holds the lock.
func (l *Log) pushSave(o op) {
	s := o.save
	if s.turn.once && s.value != nil {
		s.turn.added = append(s.turn.added, o.key)
	}
	i, replaces := l.next.saves[o.key]
	switch {
	case s.turn.once || s.value == nil || !s.alone:
		delete(l.next.saves, o.key)
	case replaces:
		s.replaces = l.next.ops[i].save
		l.next.ops[i].save = s
		return
	case l.next.saves == nil:
		l.next.saves = map[Key]int{o.key: len(l.next.ops)}
	default:
		l.next.saves[o.key] = len(l.next.ops)
	}
	l.push(o)
}

// endTurns calls the functions of the turns that have succeeded or given up, and holds the others.
func (y *syncer) endTurns(j *job) {
	for _, t := range j.written {
		t.written = true
	}
	turns := slices.Concat(y.held, j.turns)
	y.held = nil
	for _, t := range turns {
		t.written = t.written || j.err == nil
		var result error
		switch {
		case t.refusal != nil:
			result = t.refusal
		case len(y.held) == 0 && !t.changes, t.written && y.failed == nil:
		case t.once:
			result = cmp.Or(j.err, withoutPath(y.failed))
			y.undo(t)
		default:
			if t.changes || len(y.held) < maxHeldTurns {
				y.held = append(y.held, t)
			}
			continue
		}
		if t.then != nil {
			t.then(result)
		}
	}
}

// undo forgets what a turn that has given up left in the log, so that it does not come back after a restart.
func (y *syncer) undo(t *turn) {
	var b Batch
	for _, k := range t.added {
		b.Forget(k)
		y.log.Apply(&b)
	}
}
