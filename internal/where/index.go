package where

// An Index holds sets of tests, and finds those that a payload may pass without
// looking at the rest. The zero Index is empty. It is not safe for concurrent use.
//
// A set stands under one of its eq or contains tests, the one that fewest others
// share, and there under the range of numbers that it admits for one path.
type Index[T any] struct {
	lone  *Entry[T] // most filters have one wait, which needs no maps
	tests *Tests    // of lone
	many  *columns[T]
}

// An Entry is a set's place in an index. It must not move while it is there.
type Entry[T any] struct {
	Value      T
	group      *group[T]
	prev, next *Entry[T]
	interval   *interval[T]
	substring  *substring // if it stands under a contains
}

// Empty reports whether the index has no entry.
func (x *Index[T]) Empty() bool { return x.lone == nil && x.many == nil }

// Collisions returns about how many entries a payload that passes ts would visit beside it.
func (x *Index[T]) Collisions(ts Tests) (collisions int) {
	if x.many != nil {
		_, collisions = x.many.place(ts)
	}
	return collisions
}

// Add enters e for ts, which must not change. Without tests, every payload finds it.
func (x *Index[T]) Add(e *Entry[T], ts *Tests) {
	if x.Empty() {
		x.lone, x.tests = e, ts
		return
	}
	if x.many == nil {
		many := &columns[T]{byQuestion: map[question]*column[T]{}}
		many.add(x.lone, *x.tests)
		*x = Index[T]{many: many}
	}
	x.many.add(e, *ts)
}

// Remove takes out an entry that the index has.
func (x *Index[T]) Remove(e *Entry[T]) {
	if x.many != nil {
		x.many.remove(e)
	}
	if x.many == nil || x.many.unkeyed.size == 0 && len(x.many.byQuestion) == 0 {
		*x = Index[T]{}
	}
}

// Find visits every entry whose tests p passes, and a few others. visit must
// not change the index.
func (x *Index[T]) Find(p *Payload, visit func(T)) { x.find(p, false, visit) }

// Preview is Find, except that it never reads a large payload. It leaves out what
// it cannot tell until [Payload.AnswerPostponed], which needs no lock on the index.
func (x *Index[T]) Preview(p *Payload, visit func(T)) { x.find(p, true, visit) }

func (x *Index[T]) find(p *Payload, postpone bool, visit func(T)) {
	if x.lone != nil {
		visit(x.lone.Value)
	} else if x.many != nil {
		x.many.find(p, postpone, visit)
	}
}
