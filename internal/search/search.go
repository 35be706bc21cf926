// Package search reads what a person types into the console's search field.
package search

import (
	"slices"
	"strings"
	"unicode"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Search selects by any part of a name, a class or a test, in any letter case.
type Search struct {
	words  []string
	filter class.Filter // if the text can be read as one
}

// New reads what a person has typed. Every word must be found. What
// joins a test's path to its value parts words too, so that contact=false finds
// that test however it is spelt.
func New(text string) *Search {
	text = strings.TrimSpace(text)
	s := &Search{words: strings.FieldsFunc(strings.ToLower(text), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`=≠<≤>≥!:,"{}`, r)
	})}
	if len(s.words) == 0 && text != "" {
		s.words = []string{text}
	}
	if strings.ContainsAny(text, "./*") { // or else every id would find the waits for "*"
		s.filter, _ = class.ParseFilter(text) // the zero filter if it is none
	}
	return s
}

// Finds reports whether each word of the search is in one of the texts.
func (s *Search) Finds(texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, "\n"))
	return !slices.ContainsFunc(s.words, func(word string) bool { return !strings.Contains(all, word) })
}

// Empty reports whether the search finds everything.
func (s *Search) Empty() bool { return len(s.words) == 0 }

// Filter returns the text as a filter, if it can be read as one.
func (s *Search) Filter() (_ class.Filter, ok bool) { return s.filter, s.filter != class.Filter{} }
