package waiter

import (
	"cmp"
	"slices"
	"strings"
	"unicode"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Search selects by any part of a name, a class or a test, in any letter case.
type Search struct {
	words  []string
	filter class.Filter // if the text can be read as one
}

// NewSearch reads what a person has typed. Every word must be found. What
// joins a test's path to its value parts words too, so that contact=false finds
// that test however it is spelt.
func NewSearch(text string) *Search {
	text = strings.TrimSpace(text)
	s := &Search{words: strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`=≠<≤>≥!:,"{}`, r)
	})}
	if len(s.words) == 0 && text != "" {
		s.words = []string{text}
	}
	if strings.ContainsAny(text, "./*") { // or else every id would find the waits for "*"
		s.filter, _ = class.ParseFilter(text) // a zero filter selects nothing
	}
	return s
}

// Finds reports whether each word of the search is in one of the texts.
func (s *Search) Finds(texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, "\n"))
	return !slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(all, word) })
}

// searchable is what a search looks at in a wait.
type searchable struct {
	id, user, replyTo string
	terms             wire.Terms
}

func (s *Search) selects(wait *searchable) bool {
	if len(s.words) == 0 || wait.terms.Mode == wire.Barrier && s.filter.Matches(wait.terms.Barrier) {
		return true
	}
	texts := append(make([]string, 0, 8), cmp.Or(wait.id, wait.replyTo), wait.user, wait.terms.Barrier.String(), wait.terms.Barrier.Topic())
	for i := range wait.terms.Conditions {
		c := &wait.terms.Conditions[i]
		if slices.ContainsFunc(c.Filters, s.filter.Overlaps) {
			return true
		}
		for _, f := range c.Filters {
			texts = append(texts, f.TopicFilter())
		}
		described := c.Describe()
		texts = append(append(texts, described.Filters...), described.Name, string(described.Where), string(described.From))
	}
	return s.Finds(texts...)
}
