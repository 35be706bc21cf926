package class_test

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Properties see the same input on every run, unless -rapid.seed says otherwise.
func init() { _ = flag.Set("rapid.seed", "1") }

func TestAClassIsItsTopicInDots(t *testing.T) {
	for topic, dotted := range map[string]string{
		"a/b/c":         "a.b.c",
		"spBv1.0/plant": `spBv1\.0.plant`,
		`a*/b\`:         `a\*.b\\`,
		"/a//b/":        ".a..b.",
		"/":             ".",
		"caffè/a b":     "caffè.a b",
	} {
		fromTopic, _ := class.FromTopic(topic)
		parsed, err := class.Parse(dotted)
		if err != nil || fromTopic.String() != dotted || parsed.Topic() != topic {
			t.Errorf("%q is %q, and %q is %q (%v)", topic, fromTopic, dotted, parsed.Topic(), err)
		}
	}
}

func TestTopicToClassToTopicIsTheIdentity(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		topic := rapid.OneOf(rapid.StringMatching(`[ab./*\\$ è]{1,80}`), rapid.StringMatching(`[^+#\x00]+`)).Draw(t,
			"topic")
		c, err := class.FromTopic(topic)
		if err != nil {
			t.Fatal(err)
		}
		if back, err := class.Parse(c.String()); err != nil || back.Topic() != topic {
			t.Fatalf("%q came back as %q, %v", c, back.Topic(), err)
		}
	})
}

func TestWhatIsNoClassIsRefused(t *testing.T) {
	for _, text := range []string{"", "a+", "#", "a\x00", "\xff"} {
		if _, err := class.FromTopic(text); err == nil {
			t.Errorf("topic %q was accepted", text)
		}
	}
	for text, hint := range map[string]string{
		"":    "empty",
		"a/b": `"a.b"`,
		"a.*": "no wildcards",
		"a.#": `no "#"`,
		`a\b`: "unknown escape",
	} {
		if _, err := class.Parse(text); !strings.Contains(fmt.Sprint(err), hint) {
			t.Errorf("class %q: got %v, want the hint %q", text, err, hint)
		}
	}
}

func TestFiltersMatchWholeSegmentsFromTheLeft(t *testing.T) {
	for _, c := range []struct{ filter, matches, misses string }{
		{"wkf", "wkf wkf/class/message wkf/", "wkflow/class Wkf a/wkf"},
		{"a.*", "a/b a/b/c a/", "a"},
		{"*", "a a/b /", "$SYS/a"},
		{"door.*.opened", "door/front/opened door//opened/x", "door/opened door/a/b/opened"},
		{`v1\.0.\*`, "v1.0/*", "v1/0/* v1.0/a"},
		{"shellies/x/relay/0", "shellies/x/relay/0", "shellies/x/relay/0/command shellies/x/relay"},
		{"a.b/+/#", "a.b/c a.b/c/d", "a.b a/b/c"},
		{"a//b", "a//b", "a/b a/x/b"},
	} {
		f, err := class.ParseFilter(c.filter)
		if err != nil {
			t.Fatal(err)
		}
		for topics, want := range map[string]bool{c.matches: true, c.misses: false} {
			for topic := range strings.FieldsSeq(topics) {
				if class, _ := class.FromTopic(topic); f.Matches(class) != want {
					t.Errorf("%s matches %s = %t", c.filter, topic, !want)
				}
			}
		}
	}
}

var hints = map[string]string{
	"": "empty", "a..b": "empty segment", ".a": "empty segment", "a.": "empty segment",
	"a.+": `"*", not "+"`, "plant.#": `drop ".#"`, "#": `"*" alone`, "a*": "whole segment", "a.*b": "whole segment",
	`a\b`: "unknown escape", `a\`: "unknown escape", "$SYS": "never messages", "$share/g/a": "never messages",
	"a+/b": "whole levels", "a/#/b": "last level", "a\x00": "NUL", "a/\xff": "UTF-8",
}

func TestARefusedFilterGetsAHint(t *testing.T) {
	for text, hint := range hints {
		if _, err := class.ParseFilter(text); !strings.Contains(fmt.Sprint(err), hint) {
			t.Errorf("%q: got %v, want the hint %q", text, err, hint)
		}
	}
}

// naiveMatch is MQTT's rule as a regular expression.
func naiveMatch(filter, topic string) bool {
	return regexp.MustCompile("^" + strings.NewReplacer("/#", "(/.*)?", "#", ".*", "+", "[^/]*").Replace(filter) +
		"$").MatchString(topic)
}

func TestFiltersOverlapExactlyWhenSomeTopicMatchesBoth(t *testing.T) {
	topics := []string{"a", "b", ""}
	for i := 0; strings.Count(topics[i], "/") < 3; i++ {
		topics = append(topics, topics[i]+"/a", topics[i]+"/b", topics[i]+"/")
	}
	topics = slices.DeleteFunc(topics, func(topic string) bool { return topic == "" })
	filters := rapid.StringMatching(`([ab+]?/){0,2}[ab+#]`)
	rapid.Check(t, func(t *rapid.T) {
		f, _ := class.FromTopicFilter(filters.Draw(t, "f"))
		g, _ := class.FromTopicFilter(filters.Draw(t, "g"))
		shared := false
		for _, topic := range topics {
			c, _ := class.FromTopic(topic)
			if f.Matches(c) != naiveMatch(f.TopicFilter(), topic) {
				t.Fatalf("matches %q = %t", topic, f.Matches(c))
			}
			shared = shared || f.Matches(c) && g.Matches(c)
		}
		if f.Overlaps(g) != shared {
			t.Fatalf("Overlaps = %t", !shared)
		}
	})
}

func FuzzParseFilter(f *testing.F) {
	for _, seed := range []string{"wkf", "*", "a.*.b", `a\.b.\*.\\`, "a/+/#", "/#", "a//#", "+/#", "a.b/*/#", "a/"} {
		f.Add(seed)
	}
	for seed := range hints {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		if c, err := class.Parse(text); err == nil && c.String() != text {
			t.Errorf("class %q is spelled %q", text, c)
		}
		filter, err := class.ParseFilter(text)
		if err != nil {
			return
		}
		spelled, _ := class.ParseFilter(filter.String())
		subscribed, _ := class.FromTopicFilter(filter.TopicFilter())
		if spelled != filter || subscribed != filter {
			t.Errorf("filter %q came back as %q and %q", text, spelled, subscribed)
		}
	})
}
