package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

// A table prints pages of rows under one heading.
type table struct {
	out    io.Writer
	widths []int // they only grow, so that pages line up
	users  bool  // whether the first column, the user, is shown
}

// A row is a line of cells, the user first, and the remarks that go below it.
type row struct {
	cells   []string
	remarks []string
}

// print writes a page, and before the first the heading.
func (t *table) print(heading []string, rows []row) error {
	if t.widths == nil && len(rows) > 0 {
		for _, r := range rows {
			t.users = t.users || r.cells[0] != ""
		}
		rows = append([]row{{cells: heading}}, rows...)
		t.widths = make([]int, len(heading))
	}
	const widest = 64 // one long cell must not push every row aside
	for _, r := range rows {
		for i, cell := range r.cells {
			r.cells[i] = cmp.Or(oneLine(cell), "-")
			t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(r.cells[i]), widest))
		}
	}
	var text strings.Builder
	for _, r := range rows {
		last := len(r.cells) - 1
		for i, cell := range r.cells[:last] {
			if i > 0 || t.users {
				fmt.Fprintf(&text, "%-*s  ", t.widths[i], cell)
			}
		}
		text.WriteString(r.cells[last] + "\n")
		for _, remark := range r.remarks {
			text.WriteString("    " + oneLine(remark) + "\n")
		}
	}
	_, err := io.WriteString(t.out, text.String())
	return err
}

// roughly gives a time's two largest units.
func roughly(d time.Duration) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(max(d, 0) / time.Second); {
	case s < minute:
		return fmt.Sprintf("%ds", s)
	case s < hour:
		return fmt.Sprintf("%dm%02ds", s/minute, s%minute)
	case s < day:
		return fmt.Sprintf("%dh%02dm", s/hour, s%hour/minute)
	default:
		return fmt.Sprintf("%dd%02dh", s/day, s%day/hour)
	}
}
