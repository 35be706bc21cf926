package subscriptions

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// exactly ends the path of a single topic, which makes it a leaf of its own tree.
// No level can be "#".
const exactly = "#"

// pathOf returns the levels of a filter up to its first wildcard.
func pathOf(f class.Filter) []string {
	root, exact := f.Root()
	levels := strings.Split(root, "/")
	if exact {
		return append(levels, exactly)
	}
	return levels[:len(levels)-1]
}

// Narrowest returns the one filter that a condition needs from the broker: a
// plain publish has one class, which must match them all.
func Narrowest(c *wire.Condition) class.Filter {
	return slices.MaxFunc(c.Filters, func(f, g class.Filter) int { return len(pathOf(f)) - len(pathOf(g)) })
}

// Check refuses conditions that would take all of a broker's traffic, or the service's own topics.
func Check(prefix wire.Prefix, conditions []wire.Condition) *wire.Error {
	for i := range conditions {
		for _, f := range conditions[i].Filters {
			if len(pathOf(f)) == 0 || prefix.Reserves(f.TopicFilter()) {
				return wire.Errorf(wire.Unsupported,
					"filter %q: on an upstream broker a filter must start with a name, as in plant.*.alarm", f)
			}
		}
	}
	return nil
}

// Selects reports whether a plain publish of class c passes a condition's filters.
func Selects(condition *wire.Condition, c class.Class) bool {
	return !slices.ContainsFunc(condition.Filters, func(f class.Filter) bool { return !f.Matches(c) })
}
