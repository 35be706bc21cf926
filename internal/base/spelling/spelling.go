// Package spelling finds what a mistyped name was meant to be.
package spelling

import "strings"

// Closest returns the known name that typed most resembles, if any is near
// enough to be a slip of the hand.
func Closest(typed string, known []string) (name string, ok bool) {
	typed = strings.ToLower(typed)
	best := min(len(typed)/3+1, 3) + 1
	for _, candidate := range known {
		if len(typed) > len(candidate)+best {
			continue
		}
		if d := distance(typed, strings.ToLower(candidate)); d < best {
			name, best, ok = candidate, d, true
		}
	}
	return name, ok
}

// distance counts the one-byte edits between a and b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
