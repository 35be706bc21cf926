package where

// columns are the inside of an [Index] of several entries.
type columns[T any] struct {
	byQuestion map[question]*column[T]
	unkeyed    group[T]
	ranges     uint64 // ever added
}

// A column holds the sets that are told apart by one question, by the key they want.
type column[T any] struct {
	question
	groups     map[key]*group[T]
	substrings *substrings // for contains
}

type group[T any] struct {
	column *column[T] // nil for the unkeyed
	key    key
	size   int
	ring   *Entry[T] // those without an ordering test, oldest first
	ranged map[route]*interval[T]
}

// place chooses the test that ts stand under, or nil for the unkeyed.
func (x *columns[T]) place(ts Tests) (best *test, fewest int) {
	fewest = x.unkeyed.size
	for i := range ts {
		t := &ts[i]
		if t.operator != eq && t.operator != contains {
			continue
		}
		collisions := 0
		if c := x.byQuestion[t.question()]; c != nil {
			if g := c.groups[t.operands[0].key()]; g != nil {
				collisions = g.size
			}
		}
		// On a tie eq wins, since it needs no search through a text.
		if best == nil || collisions < fewest || collisions == fewest && t.operator == eq && best.operator != eq {
			best, fewest = t, collisions
		}
	}
	return best, fewest
}

func (x *columns[T]) add(e *Entry[T], ts Tests) {
	g := &x.unkeyed
	if t, _ := x.place(ts); t != nil {
		g = x.group(t.question(), t.operands[0].key())
		if t.operator == contains {
			e.substring = g.column.substrings.add(&t.operands[0])
		}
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
		g.ranged[e.interval.route()] = g.ranged[e.interval.route()].with(e.interval)
		return
	}
	if g.ring == nil {
		g.ring, e.prev = e, e
	}
	e.prev, e.next = g.ring.prev, g.ring
	e.prev.next, e.next.prev = e, e
}

func (x *columns[T]) group(q question, k key) *group[T] {
	c := x.byQuestion[q]
	if c == nil {
		c = &column[T]{question: q, groups: map[key]*group[T]{}}
		if q.about == itsElementKeys {
			c.substrings = newSubstrings()
		}
		x.byQuestion[q] = c
	}
	if c.groups[k] == nil {
		c.groups[k] = &group[T]{column: c, key: k}
	}
	return c.groups[k]
}

func (x *columns[T]) remove(e *Entry[T]) {
	g := e.group
	switch i := e.interval; {
	case i != nil:
		g.ranged[i.route()] = g.ranged[i.route()].without(i)
		if g.ranged[i.route()] == nil {
			delete(g.ranged, i.route())
		}
	case e.next == e:
		g.ring = nil
	default:
		e.prev.next, e.next.prev = e.next, e.prev
		if g.ring == e {
			g.ring = e.next
		}
	}
	if e.substring != nil {
		g.column.substrings.remove(e.substring)
	}
	*e = Entry[T]{Value: e.Value}
	g.size--
	if c := g.column; g.size == 0 && c != nil {
		delete(c.groups, g.key)
		if len(c.groups) == 0 {
			delete(x.byQuestion, c.question)
		}
	}
}

func (x *columns[T]) find(p *Payload, postpone bool, visit func(T)) {
	x.unkeyed.find(p, postpone, visit)
	if len(x.byQuestion) == 0 {
		return
	}
	for q, c := range x.byQuestion {
		if c.substrings != nil && len(c.substrings.byText) > fewSubstrings {
			q.wanted = c.substrings
		}
		a := p.answer(q, postpone)
		if a.anyKey || len(a.others) >= len(c.groups) {
			for k, g := range c.groups {
				if _, has := a.others[k]; has || a.anyKey || k == a.first {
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
		if a := p.answer(question{route: r, about: itsExtremes}, postpone); a.found {
			tree.overlapping(a.lowest, a.highest, visit)
		}
	}
}
