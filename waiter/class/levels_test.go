package class_test

import (
	"slices"
	"testing"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// paths returns every text of one to depth levels.
func paths(depth int, levels ...string) []string {
	all := slices.Clone(levels)
	if depth > 1 {
		for _, rest := range paths(depth-1, levels...) {
			for _, level := range levels {
				all = append(all, level+"/"+rest)
			}
		}
	}
	return all
}

func TestFiltersCombineAsTheSetsOfTheirTopicsDo(t *testing.T) {
	var filters []class.Filter
	for _, text := range paths(3, "a", "$b", "+", "#") {
		if f, err := class.FromTopicFilter(text); err == nil {
			filters = append(filters, f)
		}
	}
	var classes []class.Class
	for _, topic := range paths(4, "a", "$b", "other") {
		c, _ := class.FromTopic(topic)
		classes = append(classes, c)
	}
	for _, f := range filters {
		for _, g := range filters {
			overlaps, covers := false, true
			shared := f.Intersection(g)
			for _, c := range classes {
				both := f.Matches(c) && g.Matches(c)
				overlaps = overlaps || both
				covers = covers && both == g.Matches(c)
				if shared.Matches(c) != both {
					t.Fatalf("%s and %s share %s, which is wrong about %s", f, g, shared, c)
				}
			}
			if f.Overlaps(g) != overlaps || f.Covers(g) != covers {
				t.Errorf("%s and %s: want overlaps %v and covers %v", f, g, overlaps, covers)
			}
		}
	}
}
