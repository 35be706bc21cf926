package match

import (
	"math"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Grants are what one wait may see. Two that are equal allow the same.
type Grants interface {
	MayReceive(class.Class) bool
	MayWait(class.Filter) bool
}

// An Offered is a message on its way past the waits. It works out each part of a reply
// when the first wait needs it, and shares it with the others.
type Offered struct {
	wire.Message
	Stored  bool          // it was retained before the wait, or is replayed
	Visible []class.Class // the classes that the wait in hand may receive

	grants  Grants
	own     wire.Reading
	matches [2]*wire.Match // with the value as elements, and raw
	kept    [2]*wire.Match // the last match that was kept, and its copy
}

// Start makes m, which must be zero, stand for source. It must not move afterwards.
func (m *Offered) Start(source *wire.Message, stored bool) {
	m.Message = *source
	m.Stored = stored || source.Replayed
	m.Visible = source.Classes
	if m.Reading == nil {
		m.Reading = &m.own
		m.own.Start(source)
	}
}

// ShowTo limits the message to the classes that a wait may receive.
func (m *Offered) ShowTo(g Grants) {
	if g == m.grants {
		return
	}
	visible := Receivable(g, m.Classes)
	if !slices.Equal(visible, m.Visible) {
		m.matches = [2]*wire.Match{}
	}
	m.grants, m.Visible = g, visible
}

// Receivable returns those of classes that g may receive.
func Receivable(g Grants, classes []class.Class) []class.Class {
	hidden := func(c class.Class) bool { return !g.MayReceive(c) }
	if !slices.ContainsFunc(classes, hidden) {
		return classes
	}
	return slices.DeleteFunc(slices.Clone(classes), hidden)
}

// Match returns the message as a reply has it. It lasts as long as the message.
func (m *Offered) Match(raw bool) *wire.Match {
	shared := &m.matches[0]
	if raw {
		shared = &m.matches[1]
	}
	if *shared == nil {
		*shared = m.matchWith(m.Reading.Value(raw))
	}
	return *shared
}

func (m *Offered) matchWith(value wire.Value) *wire.Match {
	return &wire.Match{
		Value:      value,
		Classes:    m.Visible,
		SourceGUID: m.SourceGUID,
		SourceDes:  m.SourceDes,
		Plain:      m.Plain,
		Retained:   m.Stored,
	}
}

func (m *Offered) matchFor(t *wire.Terms, c *wire.Condition) *wire.Match {
	if t.Select == nil {
		return m.Match(t.Raw)
	}
	return m.matchWith(m.Reading.Select(t.Select, c))
}

// keptFor is matchFor, in memory that outlives the message.
func (m *Offered) keptFor(t *wire.Terms, c *wire.Condition) *wire.Match {
	if match := m.matchFor(t, c); match != m.kept[0] {
		m.kept = [2]*wire.Match{match, match.Kept(math.MaxInt64)}
	}
	return m.kept[1]
}

// Reaches reports whether the message is one that c looks at, whatever its payload.
func (m *Offered) Reaches(c *wire.Condition) bool {
	return (c.Retained || !m.Stored) && class.Selects(c.Filters, m.Visible)
}

// concerns is Reaches, except that a replay may set back any condition. It can be
// all that a bridge says of a door that was shut while the link was down.
func (m *Offered) concerns(c *wire.Condition) bool {
	return m.Reaches(c) || m.Replayed && c.MindsFailures() && class.Selects(c.Filters, m.Visible)
}

// ReadAhead does all the reading of a large payload that a wait could need, so
// that offering it costs next to nothing. m must have a Reading.
func ReadAhead(t *wire.Terms, m *wire.Message) {
	for i := range t.Conditions {
		c := &t.Conditions[i]
		if !class.Selects(c.Filters, m.Classes) {
			continue
		}
		if c.Merge {
			m.Reading.Judge(c, nil)
		} else {
			c.From.Hold(&m.Reading.Fields)
		}
		switch {
		case !c.Merge && !c.Where.Hold(&m.Reading.Fields) || c.Silent > 0:
		case t.Select != nil:
			m.Reading.Select(t.Select, c)
		default:
			m.Reading.Value(t.Raw)
		}
	}
}
