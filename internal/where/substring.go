package where

import (
	"index/suffixarray"
	"strings"
	"time"
)

const (
	// sortingPerByte is about what it costs to sort a text's suffixes.
	sortingPerByte = 50 * time.Nanosecond
	// longestSorted bounds a payload in which suffixes are sorted, which takes five times a text's length.
	longestSorted = 1 << 20
)

// substrings searches one long text from end to end, until that has cost as much
// as sorting its suffixes does. A search's cost varies tenfold with the text, so it is timed.
type substrings struct {
	spent    time.Duration
	suffixes *suffixarray.Index
}

// hasSubstring searches text, which is the content of v.
func (v value) hasSubstring(text, part string) bool {
	if v.notes == nil || part == "" || len(text) < LargePayload || v.tooLongToSort() {
		return strings.Contains(text, part)
	}
	s := &v.notes.substrings
	if s.spent < time.Duration(len(text))*sortingPerByte {
		start := time.Now()
		found := strings.Contains(text, part)
		s.spent += time.Since(start)
		return found
	}
	if s.suffixes == nil {
		s.suffixes = suffixarray.New([]byte(text))
	}
	return len(s.suffixes.Lookup([]byte(part), 1)) > 0
}

// tooLongToSort is true of such a value, and of everything in it. v must have notes.
func (v value) tooLongToSort() bool { return v.notes.inLongValue || len(v.json) > longestSorted }
