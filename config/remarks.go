package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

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
	if _, known := (*r)[remark{line, message}]; !known {
		(*r)[remark{line, message}] = len(*r)
	}
}

// sorted returns them in the order of their lines, each with its place.
func (r remarks) sorted(file string) []string {
	byPlace := func(a, b remark) int { return cmp.Or(cmp.Compare(a.line, b.line), cmp.Compare(r[a], r[b])) }
	var lines []string
	for _, found := range slices.SortedFunc(maps.Keys(r), byPlace) {
		if found.line > 0 {
			found.message = fmt.Sprintf("%s:%d: %s", file, found.line, found.message)
		}
		lines = append(lines, found.message)
	}
	return lines
}
