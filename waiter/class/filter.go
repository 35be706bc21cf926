package class

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// A Filter selects classes. The zero Filter selects none.
type Filter struct{ topics string }

// ParseFilter reads a filter in either spelling.
//
// In dot notation it matches whole segments from the left, so wkf matches wkf
// and wkf.order but not wkflow, and a * segment matches any one segment. Text
// that contains a slash is an MQTT topic filter, with MQTT's meaning.
//
// Filters under $… are refused, because those topics are never messages.
func ParseFilter(text string) (Filter, error) {
	if strings.HasPrefix(text, "$") {
		return Filter{}, fmt.Errorf(`filter %q: topics under "$" belong to the broker and are never messages`, text)
	}
	if strings.Contains(text, "/") {
		return FromTopicFilter(text)
	}
	topics, err := undot(text, true)
	if err != nil {
		return Filter{}, fmt.Errorf("filter %q: %w", text, err)
	}
	return Filter{topics}, nil
}

// FromTopicFilter reads any MQTT topic filter, as a SUBSCRIBE carries it.
// The result does not share memory with its argument.
func FromTopicFilter(topics string) (Filter, error) {
	if err := checkTopicFilter(topics); err != nil {
		return Filter{}, fmt.Errorf("filter %q: %w", topics, err)
	}
	return Filter{strings.Clone(topics)}, nil
}

func checkTopicFilter(topics string) error {
	if err := checkText(topics); err != nil {
		return err
	}
	for more := true; more; {
		var level string
		level, topics, more = strings.Cut(topics, "/")
		if len(level) > 1 && hasWildcard(level) {
			return errors.New(`"+" and "#" stand for whole levels, as in door/+/opened`)
		}
		if level == "#" && more {
			return errors.New(`"#" must be the last level; "+" matches one level anywhere`)
		}
	}
	return nil
}

// TopicFilter returns the MQTT topic filter that selects the same messages.
func (f Filter) TopicFilter() string { return f.topics }

// String returns the filter in dot notation where that can express it, and as
// an MQTT topic filter otherwise.
func (f Filter) String() string {
	tree, ok := strings.CutSuffix(f.topics, "/#")
	if !ok || strings.Contains("/"+tree+"/", "//") {
		return f.topics
	}
	return strings.ReplaceAll(Class{tree}.String(), "+", "*")
}

// Selects reports whether each filter matches one of the classes.
func Selects(filters []Filter, classes []Class) bool {
	for _, f := range filters {
		if !slices.ContainsFunc(classes, f.Matches) {
			return false
		}
	}
	return true
}
