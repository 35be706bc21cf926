package class

import "slices"

// Selects reports whether each filter matches one of the classes.
func Selects(filters []Filter, classes []Class) bool {
	for _, f := range filters {
		if !slices.ContainsFunc(classes, f.Matches) {
			return false
		}
	}
	return true
}
