package access

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// grants are one list of a user's filters, with its name in place of %u.
type grants struct {
	fixed    []class.Filter
	patterns []pattern // those with %c
}

// newGrants leaves out the filters with %u if there is no name.
func newGrants(filters []class.Filter, name string) (g grants) {
	for _, f := range filters {
		if name != "" || !strings.Contains(f.TopicFilter(), "%u") {
			g.add(newPattern(f.TopicFilter(), name))
		}
	}
	return g
}

func (g *grants) add(p pattern) {
	if strings.Contains(string(p), idMark) {
		g.patterns = append(g.patterns, p)
	} else {
		g.fixed = append(g.fixed, validFilter(string(p)))
	}
}

func (g *grants) match(c class.Class, clientID string) bool {
	if matchesAny(g.fixed, c) {
		return true
	}
	return len(g.patterns) > 0 && fitsInLevel(clientID) &&
		slices.ContainsFunc(g.patterns, func(p pattern) bool { return p.matches(c.Topic(), clientID) })
}

// filters returns all that the grants select for one client.
func (g *grants) filters(clientID string) []class.Filter {
	if len(g.patterns) == 0 || !fitsInLevel(clientID) {
		return g.fixed
	}
	filters := slices.Clone(g.fixed)
	for _, p := range g.patterns {
		filters = append(filters, p.filter(clientID))
	}
	return filters
}

// denials are a user's deny list. Where a name or id cannot be filled in, a
// grant selects nothing, but a denial selects all that it might have meant.
type denials struct {
	grants
	anyLevel []class.Filter // the whole list, with "+" for each level that has %c
	anyDepth []class.Filter // likewise with "#", for an id that spans levels
}

func newDenials(filters []class.Filter, name string) (d denials) {
	for _, f := range filters {
		topics := f.TopicFilter()
		if name == "" {
			topics = class.Widen(topics, "%u", "+")
		}
		p := newPattern(topics, name)
		d.add(p)
		d.anyLevel = append(d.anyLevel, validFilter(class.Widen(string(p), idMark, "+")))
		d.anyDepth = append(d.anyDepth, validFilter(class.Widen(string(p), idMark, "#")))
	}
	return d
}

func (d *denials) match(c class.Class, clientID string) bool {
	if len(d.patterns) == 0 || fitsInLevel(clientID) {
		return d.grants.match(c, clientID)
	}
	return matchesAny(d.filters(clientID), c)
}

func (d *denials) filters(clientID string) []class.Filter {
	switch {
	case len(d.patterns) == 0 || fitsInLevel(clientID):
		return d.grants.filters(clientID)
	case strings.Contains(clientID, "/"):
		return d.anyDepth
	}
	return d.anyLevel
}

func fitsInLevel(clientID string) bool {
	return clientID != "" && !strings.ContainsAny(clientID, "/+#")
}

func matchesAny(filters []class.Filter, c class.Class) bool {
	return slices.ContainsFunc(filters, func(f class.Filter) bool { return f.Matches(c) })
}
