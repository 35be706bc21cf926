package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// mostRemarks is how many faults, and how many warnings, are reported of one file.
const mostRemarks = 1000

// remarks are faults or warnings, each once, with the order in which it was found.
type remarks map[remark]int

// A remark's line is 0 if it is about a flag.
type remark struct {
	line    int
	message string
}

func (r *remarks) add(line int, message string) {
	if *r == nil {
		*r = remarks{}
	}
	if _, known := (*r)[remark{line, message}]; !known && !r.overflowed() {
		(*r)[remark{line, message}] = len(*r)
	}
}

// overflowed reports whether there is one more than is reported. No other is then kept.
func (r *remarks) overflowed() bool { return len(*r) > mostRemarks }

// sorted returns them in the order of their lines, each with its place.
func (r *remarks) sorted(file string) []string {
	order := *r
	byPlace := func(a, b remark) int { return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(order[a], order[b])) }
	var lines []string
	for _, found := range slices.SortedFunc(maps.Keys(order), byPlace) {
		if found.line > 0 {
			found.message = fmt.Sprintf("%s:%d: %s", file, found.line, found.message)
		}
		lines = append(lines, found.message)
	}
	if r.overflowed() {
		lines[mostRemarks] = fmt.Sprintf("%s: there are more than these %d", file, mostRemarks)
	}
	return lines
}
