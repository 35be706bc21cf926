// Package search reads what a person types into the console's search field.
package search

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Search selects by any part of a name, a class or a test, in any letter case.
type Search struct {
	text   string
	words  []string
	tests  []typedTest
	filter class.Filter // if the text can be read as one
}

// A Test compares a field with a value. It is a test of a wait or, with "eq", a field of a payload.
type Test struct{ Path, Operator, Value string }

// A typedTest is a part of a search such as contact=false.
type typedTest struct {
	Test
	text string // as one word, since an id may be spelt so too
}

var (
	// testPattern finds PATH SIGN VALUE, and a member of a JSON object.
	testPattern = regexp.MustCompile(
		`(?:"([^"]+)"\s*(:)|([^\s"{},=!<>≠≤≥]+)\s*(!=|<=|>=|[=<>≠≤≥]))\s*(?:"([^"]*)"|([^\s"{},=]+))`)
	operators = map[string]string{
		":": "eq", "=": "eq", "!=": "ne", "≠": "ne",
		"<": "lt", "<=": "le", "≤": "le", ">": "gt", ">=": "ge", "≥": "ge",
	}
)

// New reads what a person has typed. Every word must be found, and every test as a
// whole: contact=false finds that test however it is spelt, and no other.
func New(text string) *Search {
	s := &Search{text: strings.TrimSpace(text)}
	lower := strings.ToLower(s.text)
	for _, m := range testPattern.FindAllStringSubmatch(lower, -1) {
		test := Test{Path: m[1] + m[3], Operator: operators[m[2]+m[4]], Value: m[5] + m[6]}
		s.tests = append(s.tests, typedTest{test, test.Path + cmp.Or(m[4], "=") + test.Value})
	}
	s.words = strings.FieldsFunc(testPattern.ReplaceAllString(lower, " "), func(r rune) bool {
		return unicode.IsSpace(r) || strings.ContainsRune(`=≠<≤>≥!:,"{}`, r)
	})
	if len(s.words)+len(s.tests) == 0 && lower != "" {
		s.words = []string{lower}
	}
	if strings.ContainsAny(s.text, "./*") { // or else every id would find the waits for "*"
		s.filter, _ = class.ParseFilter(s.text) // the zero filter if it is none
	}
	return s
}

// Finds reports whether each word of the search is in one of the texts.
func (s *Search) Finds(texts ...string) bool { return s.FindsWith(nil, texts...) }

// FindsWith is Finds for something that has tests too.
func (s *Search) FindsWith(tests []Test, texts ...string) bool {
	all := strings.ToLower(strings.Join(texts, "\n"))
	lacksWord := func(word string) bool { return !strings.Contains(all, word) }
	lacksTest := func(t typedTest) bool { return !slices.ContainsFunc(tests, t.is) && lacksWord(t.text) }
	return !slices.ContainsFunc(s.words, lacksWord) && !slices.ContainsFunc(s.tests, lacksTest)
}

// is lets the last steps of a path stand for all of it, and "payload" for the whole payload.
func (t typedTest) is(other Test) bool {
	if t.Operator != other.Operator || !strings.EqualFold(t.Value, other.Value) {
		return false
	}
	path := strings.ToLower(other.Path)
	return path == t.Path || strings.HasSuffix(path, "."+t.Path) || path == "." && t.Path == "payload"
}

// HasTests reports whether [Search.FindsWith] would look at its tests.
func (s *Search) HasTests() bool { return len(s.tests) > 0 }

// Text returns what was typed. What has exactly that name comes first.
func (s *Search) Text() string { return s.text }

// Empty reports whether the search finds everything.
func (s *Search) Empty() bool { return s.text == "" }

// Filter returns the text as a filter, if it can be read as one.
func (s *Search) Filter() (_ class.Filter, ok bool) { return s.filter, s.filter != class.Filter{} }
