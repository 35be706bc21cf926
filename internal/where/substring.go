package where

import (
	"index/suffixarray"
	"strings"
)

const (
	// searchesBeforeSuffixes is about how many searches of a text cost as much as sorting its suffixes.
	searchesBeforeSuffixes = 200
	// longestSorted bounds a text whose suffixes are sorted, which takes five times its length.
	longestSorted = 1 << 20
)

// hasSubstring searches text, which is the content of v.
func (v value) hasSubstring(text, part string) bool {
	n := v.notes
	if n == nil || part == "" || len(text) < LargePayload || len(text) > longestSorted {
		return strings.Contains(text, part)
	}
	n.searches++
	if n.searches <= searchesBeforeSuffixes {
		return strings.Contains(text, part)
	}
	if n.suffixes == nil {
		n.suffixes = suffixarray.New([]byte(text))
	}
	return len(n.suffixes.Lookup([]byte(part), 1)) > 0
}
