package terminal

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"
	"unicode/utf8"
)

// A Table prints pages of rows under one heading.
type Table struct {
	Out    io.Writer
	widths []int // they only grow, so that pages line up
	users  bool  // whether the first column, the user, is shown
}

// A Row is a line of cells, the user first, and the remarks that go below it.
type Row struct {
	Cells   []string
	Remarks []string
}

// Print writes a page, and before the first the heading.
func (t *Table) Print(heading []string, rows []Row) error {
	if t.widths == nil && len(rows) > 0 {
		for _, r := range rows {
			t.users = t.users || r.Cells[0] != ""
		}
		rows = append([]Row{{Cells: heading}}, rows...)
		t.widths = make([]int, len(heading))
	}
	const widest = 64 // one long cell must not push every row aside
	for _, r := range rows {
		for i, cell := range r.Cells {
			r.Cells[i] = cmp.Or(OneLine(cell), "-")
			t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(r.Cells[i]), widest))
		}
	}
	var text strings.Builder
	for _, r := range rows {
		last := len(r.Cells) - 1
		for i, cell := range r.Cells[:last] {
			if i > 0 || t.users {
				fmt.Fprintf(&text, "%-*s  ", t.widths[i], cell)
			}
		}
		text.WriteString(r.Cells[last] + "\n")
		for _, remark := range r.Remarks {
			text.WriteString("    " + OneLine(remark) + "\n")
		}
	}
	_, err := io.WriteString(t.Out, text.String())
	return err
}

// Roughly gives a time's two largest units.
func Roughly(d time.Duration) string {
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
