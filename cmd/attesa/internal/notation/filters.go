package notation

import (
	"encoding/json"
	"io"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// This file warns of filters that are legal, and almost certainly not meant.

// WarnOfDisjointFilters catches "a/x b/y" meant as two waits.
func WarnOfDisjointFilters(stderr io.Writer, conditions []wire.Condition) {
	for _, c := range conditions {
		for i, f := range c.Filters {
			if k := slices.IndexFunc(c.Filters[:i], func(g class.Filter) bool { return !f.Overlaps(g) }); k >= 0 {
				terminal.Note(stderr, "warning: no plain MQTT publish matches both %s and %s, "+
					"only a message of several classes. Use --any to wait for either, or --each for both.",
					c.Filters[k], f)
				return
			}
		}
	}
}

// FiltersIn returns a request's filters as they were typed, each once.
func FiltersIn(request []byte) []string {
	type condition struct {
		Filters filterList `json:"message_class"`
	}
	var fields struct {
		condition
		AnyOf []condition `json:"any_of"`
		AllOf []condition `json:"all_of"`
	}
	_ = json.Unmarshal(request, &fields) // the request's parser reports what cannot be read

	var filters []string
	for _, c := range slices.Concat([]condition{fields.condition}, fields.AnyOf, fields.AllOf) {
		for _, filter := range c.Filters {
			if !slices.Contains(filters, filter) {
				filters = append(filters, filter)
			}
		}
	}
	return filters
}

// A filterList is a message_class, which is one filter or several.
type filterList []string

func (l *filterList) UnmarshalJSON(value []byte) error {
	if filter, ok := jsonText(string(value)); ok {
		*l = filterList{filter}
		return nil
	}
	return json.Unmarshal(value, (*[]string)(l))
}

// WarnOfFilterSlips catches the wildcards and quotes of other tools.
func WarnOfFilterSlips(stderr io.Writer, filters []string) {
	for _, filter := range filters {
		if likely, slips := likelyFilter(filter); slips != nil {
			terminal.Note(stderr, "warning: in the filter %s, %s. Did you mean %s?",
				terminal.ShellWord(filter), strings.Join(slips, ", and "), terminal.ShellWord(likely))
		}
	}
}

// likelyFilter returns what a filter was probably meant to be, and why it is not that.
func likelyFilter(filter string) (likely string, slips []string) {
	mend := func(mended, slip string) {
		if mended != filter && mended != "" {
			filter, slips = mended, append(slips, slip)
		}
	}
	mend(strings.TrimSpace(filter), "the outer spaces are part of the name")
	mend(withoutQuotes(filter), "the quotes are part of the name")
	if !strings.Contains(filter, "/") {
		if filter == ">" {
			mend("*", `">" is no wildcard`)
		}
		mend(strings.TrimSuffix(filter, ".>"), `">" is no wildcard, and dot notation already matches everything below`)
		return filter, slips
	}

	levels := strings.Split(filter, "/")
	last := len(levels) - 1
	for i, level := range levels {
		if i == last && slices.Contains([]string{"*", "**", ">"}, level) {
			levels[i] = "#"
		} else if strings.Contains(level, "*") {
			levels[i] = "+"
		}
	}
	mend(strings.Join(levels, "/"),
		`the only wildcards beside a slash are "+" for one whole level and "#" for the rest`)
	if levels[last] == "" {
		mend(filter+"#", "the last slash asks for a topic that ends in one")
	}
	return filter, slips
}

var quotePairs = [][2]string{{`"`, `"`}, {`'`, `'`}, {"`", "`"}, {"“", "”"}, {"‘", "’"}}

// withoutQuotes takes off quotes that no shell did.
func withoutQuotes(text string) string {
	for _, pair := range quotePairs {
		rest, opened := strings.CutPrefix(text, pair[0])
		if inner, closed := strings.CutSuffix(rest, pair[1]); opened && closed {
			return inner
		}
	}
	return text
}
