package where

// An Index holds sets of tests, and finds those that a payload may pass without
// looking at the rest. The zero Index is empty. It is not safe for concurrent use.
//
// A set stands under one of its eq or contains tests, the one that fewest others
// share, and there under the range of numbers that it admits for one path.
type Index[T any] struct {
	columns map[question]*column[T]
	unkeyed group[T]
	ranges  uint64 // ever added
	lone    Tests  // of an entry that has been alone since it came, and so needs no maps
}

// A column holds the sets that are told apart by one question, by the key they want.
type column[T any] struct {
	question
	groups map[key]*group[T]
}

type group[T any] struct {
	column *column[T] // nil for the unkeyed
	key    key
	size   int
	ring   *Entry[T] // those without an ordering test, oldest first
	ranged map[route]*interval[T]
}

// An Entry is a set's place in an index. It must not move while it is there.
type Entry[T any] struct {
	Value      T
	group      *group[T]
	prev, next *Entry[T]
	interval   *interval[T]
}

// Crowd returns how many entries a payload that passes ts would visit beside it, at most.
func (x *Index[T]) Crowd(ts Tests) int {
	_, _, crowd := x.place(ts)
	return crowd
}

// place chooses where ts belong. The question has no route if that is among the unkeyed.
func (x *Index[T]) place(ts Tests) (best question, bestKey key, fewest int) {
	fewest = x.unkeyed.size
	for i := range ts {
		t := &ts[i]
		if t.operator != eq && t.operator != contains {
			continue
		}
		q, k, crowd := question{t.route, itsKeys}, t.operands[0].key(), 0
		if t.operator == contains {
			q.about = itsElementKeys
		}
		if c := x.columns[q]; c != nil && c.groups[k] != nil {
			crowd = c.groups[k].size
		}
		// On a tie eq wins, since a text makes every contains a candidate.
		if best.route == "" || crowd < fewest || crowd == fewest && q.about < best.about {
			best, bestKey, fewest = q, k, crowd
		}
	}
	return best, bestKey, fewest
}

// Add enters e for ts. Without tests, every payload finds it.
func (x *Index[T]) Add(e *Entry[T], ts Tests) {
	if x.Empty() {
		x.add(e, nil)
		x.lone = ts
		return
	}
	if first, tests := x.unkeyed.ring, x.lone; tests != nil {
		x.Remove(first)
		x.add(first, tests)
	}
	x.add(e, ts)
}

// Empty reports whether the index has no entry.
func (x *Index[T]) Empty() bool { return x.unkeyed.size == 0 && len(x.columns) == 0 }

func (x *Index[T]) add(e *Entry[T], ts Tests) {
	g := &x.unkeyed
	if q, k, _ := x.place(ts); q.route != "" {
		g = x.group(q, k)
	}
	e.group = g
	g.size++
	e.interval = newInterval(e, ts)
	if e.interval != nil {
		if g.ranged == nil {
			g.ranged = map[route]*interval[T]{}
		}
		x.ranges++
		e.interval.identify(x.ranges)
		g.ranged[e.interval.route] = g.ranged[e.interval.route].with(e.interval)
		return
	}
	if g.ring == nil {
		g.ring, e.prev = e, e
	}
	e.prev, e.next = g.ring.prev, g.ring
	e.prev.next, e.next.prev = e, e
}

func (x *Index[T]) group(q question, k key) *group[T] {
	if x.columns == nil {
		x.columns = map[question]*column[T]{}
	}
	c := x.columns[q]
	if c == nil {
		c = &column[T]{q, map[key]*group[T]{}}
		x.columns[q] = c
	}
	if c.groups[k] == nil {
		c.groups[k] = &group[T]{column: c, key: k}
	}
	return c.groups[k]
}

// Remove takes out an entry that the index has.
func (x *Index[T]) Remove(e *Entry[T]) {
	g := e.group
	switch i := e.interval; {
	case i != nil:
		g.ranged[i.route] = g.ranged[i.route].without(i)
		if g.ranged[i.route] == nil {
			delete(g.ranged, i.route)
		}
	case e.next == e:
		g.ring = nil
	default:
		e.prev.next, e.next.prev = e.next, e.prev
		if g.ring == e {
			g.ring = e.next
		}
	}
	*e, x.lone = Entry[T]{Value: e.Value}, nil
	g.size--
	if c := g.column; g.size == 0 && c != nil {
		delete(c.groups, g.key)
		if len(c.groups) == 0 {
			delete(x.columns, c.question)
		}
	}
}

// Find visits every entry whose tests p passes, and a few others. visit must
// not change the index.
func (x *Index[T]) Find(p *Payload, visit func(T)) { x.find(p, false, visit) }

// Preview is Find, except that it never reads a large payload. It leaves out what
// it cannot tell until [Payload.AnswerPostponed], which needs no lock on the index.
func (x *Index[T]) Preview(p *Payload, visit func(T)) { x.find(p, true, visit) }

func (x *Index[T]) find(p *Payload, postpone bool, visit func(T)) {
	x.unkeyed.find(p, postpone, visit)
	if len(x.columns) == 0 {
		return
	}
	for q, c := range x.columns {
		a := p.answer(q, postpone)
		if a.text || len(a.others) >= len(c.groups) {
			for k, g := range c.groups {
				if _, has := a.others[k]; has || a.text || k == a.first {
					g.find(p, postpone, visit)
				}
			}
		} else if a.found {
			c.groups[a.first].find(p, postpone, visit)
			for k := range a.others {
				c.groups[k].find(p, postpone, visit)
			}
		}
	}
}

func (g *group[T]) find(p *Payload, postpone bool, visit func(T)) {
	if g == nil {
		return
	}
	for e := g.ring; e != nil; e = e.next {
		visit(e.Value)
		if e.next == g.ring {
			break
		}
	}
	for r, tree := range g.ranged {
		if a := p.answer(question{r, itsExtremes}, postpone); a.found {
			tree.overlapping(a.lowest, a.highest, visit)
		}
	}
}
