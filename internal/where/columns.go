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
	groups map[key]*group[T]
}

type group[T any] struct {
	column *column[T] // nil for the unkeyed
	key    key
	size   int
	ring   *Entry[T] // those without an ordering test, oldest first
	ranged map[route]*interval[T]
}

// place chooses where ts belong. The question has no route if that is among the unkeyed.
func (x *columns[T]) place(ts Tests) (best question, bestKey key, fewest int) {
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
		if c := x.byQuestion[q]; c != nil && c.groups[k] != nil {
			crowd = c.groups[k].size
		}
		// On a tie eq wins, since a text makes every contains a candidate.
		if best.route == "" || crowd < fewest || crowd == fewest && q.about < best.about {
			best, bestKey, fewest = q, k, crowd
		}
	}
	return best, bestKey, fewest
}

func (x *columns[T]) add(e *Entry[T], ts Tests) {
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
		c = &column[T]{q, map[key]*group[T]{}}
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
