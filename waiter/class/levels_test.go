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

func TestAFilterMatchesATopicJustIfTheyOverlap(t *testing.T) {
	for _, text := range paths(4, "a", "ab", "", "+", "#", "$a") {
		f, _ := class.FromTopicFilter(text) // or else the zero filter
		for _, topic := range paths(3, "a", "ab", "", "$a") {
			c, _ := class.FromTopic(topic)
			exact, _ := class.FromTopicFilter(c.Topic())
			if got := f.Matches(c); got != f.Overlaps(exact) {
				t.Fatalf("%q matches %q: %t", text, topic, got)
			}
		}
	}
}

func BenchmarkMatches(b *testing.B) {
	topic, _ := class.FromTopic("plant/line7/press/temperature")
	for _, c := range []struct{ name, filter string }{
		{"tree", "plant/#"},
		{"exact", "plant/line7/press/temperature"},
		{"wildcard", "plant/+/press/+"},
		{"miss", "office/#"},
	} {
		f, _ := class.FromTopicFilter(c.filter)
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				f.Matches(topic)
			}
		})
	}
}
