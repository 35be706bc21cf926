package store

import (
	"cmp"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// maxHeldTurns is the number of failed writes past which those that only take
// their turn are dropped. The others are bounded by the number of waits.
const maxHeldTurns = 20_000

// A Write changes one wait, and is always synced. With neither Save nor Forget
// it only takes its turn.
type Write struct {
	Save   *wire.DurableWait
	Forget *wire.Key
	// Once makes a write that fails give up, and is for a wait that was not stored
	// before. Any other write is tried until it succeeds, except that a failing
	// disk may drop one that only takes its turn.
	Once bool
	// AfterRetained, for a write that is tried Once, makes it give up if earlier
	// retained messages cannot be written. Otherwise it may pass them.
	AfterRetained bool
	// Then, if set, is called when the write has succeeded or given up, in the
	// order of the writes. It must not wait for another commit.
	Then func(error)
}

// A turn is a Write on its way.
type turn struct {
	Write
	replaces *turn // an earlier one, which is written when this is
	pieces   []op  // of the wait's memory, as written before its record
	refusal  error // why the writer gave it up
	written  bool  // the syncer's own
}

// earliest returns the first of the turns that t stands for.
func (t *turn) earliest() *turn {
	for t.replaces != nil {
		t = t.replaces
	}
	return t
}

func (w Write) changes() bool { return w.Save != nil || w.Forget != nil }

// Queue adds a write to the next commit of waits, and returns that commit.
func (s *Store) Queue(w Write) *Commit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return finishedCommit(ErrClosed)
	}
	t := &turn{Write: w}
	switch {
	case w.Save != nil:
		s.pushSave(t)
	case w.Forget != nil:
		delete(s.next.saves, *w.Forget)
		s.push(op{kind: opDelete, key: waitKey(*w.Forget), turn: t})
	}
	s.next.turns = append(s.next.turns, t)
	if s.next.queued == nil {
		s.next.queued = newCommit()
		signal(s.wake)
	}
	return s.next.queued
}

// pushSave lets a wait's later state take the place of an earlier one in the same
// round, since a wait that remembers much is saved often.
func (s *Store) pushSave(t *turn) {
	i, replaces := s.next.saves[t.Save.Key]
	switch {
	case t.Once:
		delete(s.next.saves, t.Save.Key)
	case replaces:
		t.replaces, s.next.ops[i].turn = s.next.ops[i].turn, t
		return
	case s.next.saves == nil:
		s.next.saves = map[wire.Key]int{t.Save.Key: len(s.next.ops)}
	default:
		s.next.saves[t.Save.Key] = len(s.next.ops)
	}
	s.push(op{kind: opPut, key: waitKey(t.Save.Key), turn: t})
}

// endTurns calls the functions of the writes that have succeeded or given up, and holds the others.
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
		case t.Once && t.changes() && t.refusal != nil:
			result = t.refusal
		case len(y.held) == 0 && !t.changes(), t.written && y.failed == nil:
		case t.Once:
			result = cmp.Or(j.err, withoutPath(y.failed))
			if t.Save != nil { // it is in the log, and must not come back after a restart
				y.store.Queue(Write{Forget: &t.Save.Key})
			}
		default:
			if t.changes() || len(y.held) < maxHeldTurns {
				y.held = append(y.held, t)
			}
			continue
		}
		if t.Then != nil {
			t.Then(result)
		}
	}
}
