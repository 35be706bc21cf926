package index

import (
	"flag"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Properties see the same input on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestTheIndexAgreesWithANaiveScanAndLeavesNothingBehind(t *testing.T) {
	filters := rapid.Map(rapid.StringMatching(`(([ab+]|\$s|)/){0,3}[ab+#]|[a+]/`), func(text string) class.Filter {
		f, _ := class.FromTopicFilter(text)
		return f
	})
	topics := rapid.StringMatching(`(([ab]|\$s|)/){0,4}[ab]|a?/`)
	rapid.Check(t, func(t *rapid.T) {
		var x Index[int]
		naive, last := map[class.Filter]int{}, 0
		set := func(t *rapid.T) {
			f := filters.Draw(t, "filter")
			last++
			x.Set(f, last)
			naive[f] = last
		}
		t.Repeat(map[string]func(*rapid.T){
			"set": set, "set more": set,
			"delete": func(t *rapid.T) {
				f := filters.Draw(t, "filter")
				x.Delete(f)
				delete(naive, f)
			},
			"": func(t *rapid.T) {
				c, _ := class.FromTopic(topics.Draw(t, "topic"))
				var got, want []int
				x.Match(c, func(n int) { got = append(got, n) })
				for f, n := range naive {
					if f.Matches(c) {
						want = append(want, n)
					}
				}
				slices.Sort(got)
				slices.Sort(want)
				if !slices.Equal(got, want) {
					t.Fatalf("matched %v, want %v", got, want)
				}
				if f := filters.Draw(t, "filter"); x.Get(f) != naive[f] || x.Len() != len(naive) {
					t.Fatalf("Get = %d of %d filters, want %d of %d", x.Get(f), x.Len(), naive[f], len(naive))
				}
			},
		})
		for f := range naive {
			x.Delete(f)
		}
		if x.Len()+x.Levels() != 0 || len(x.topics)+len(x.trees)+len(x.wild.children) != 0 {
			t.Fatalf("left behind: %+v", x)
		}
	})
}
