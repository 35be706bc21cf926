package main

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A waitTable prints pages of waits under one heading.
type waitTable struct {
	out    io.Writer
	widths []int // they only grow, so that pages line up
	users  bool
}

func (t *waitTable) print(waits []wire.Pending) error {
	var rows [][]string
	if t.widths == nil && len(waits) > 0 {
		t.users = slices.ContainsFunc(waits, func(w wire.Pending) bool { return w.User != "" })
		rows = append(rows, t.row("USER", "ID", "AGE", "LEFT", "WAITS FOR", "REPLY TO"))
		t.widths = make([]int, len(rows[0])-1)
	}
	for _, w := range waits {
		left := ""
		if w.Left != nil {
			left = roughly(w.Left.Duration())
		}
		rows = append(rows, t.row(w.User, w.ID, roughly(w.Age.Duration()), left, waitsFor(w), w.ReplyTo))
	}
	const widest = 64 // one long cell must not push every row aside
	for _, row := range rows {
		for i := range t.widths {
			t.widths[i] = max(t.widths[i], min(utf8.RuneCountInString(row[i]), widest))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		for i, width := range t.widths {
			fmt.Fprintf(&text, "%-*s  ", width, row[i])
		}
		text.WriteString(row[len(row)-1] + "\n")
	}
	_, err := io.WriteString(t.out, text.String())
	return err
}

func (t *waitTable) row(cells ...string) []string {
	for i, cell := range cells {
		cells[i] = cmp.Or(oneLine(cell), "-")
	}
	if t.users {
		return cells
	}
	return cells[1:]
}

var lineBreaks = strings.NewReplacer("\n", `\n`, "\t", `\t`)

// oneLine keeps others' text from controlling the terminal or forging a row.
func oneLine(text string) string { return lineBreaks.Replace(harmless(text)) }

// roughly gives a time's two largest units.
func roughly(d time.Duration) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(d / time.Second); {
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

// waitsFor says what a wait still needs, and how far it has come.
func waitsFor(w wire.Pending) string {
	var open []string
	for _, c := range w.Conditions {
		if !c.Met {
			open = append(open, spellCondition(c))
		}
	}
	text := strings.Join(open, "; ")
	switch w.Mode {
	case wire.Barrier.String():
		text = fmt.Sprintf("barrier %s, %d of %d arrived", w.Barrier, w.Arrived, w.Parties)
	case wire.AllOf.String():
		text = fmt.Sprintf("all of %d, %d met, missing: %s", len(w.Conditions), len(w.Conditions)-len(open), text)
	case wire.AnyOf.String():
		text = "any of: " + text
	}
	if w.Follow {
		text += " (follow)"
	}
	if w.Durable {
		text += " (durable)"
	}
	return text
}

var operatorSigns = map[string]string{"eq": "=", "ne": "!=", "lt": "<", "le": "<=", "gt": ">", "ge": ">="}

func spellCondition(c wire.PendingCondition) string {
	text, joint := strings.Join(c.Filters, " and "), " where "
	for path, tests := range gjson.ParseBytes(c.Where).ForEach {
		for operator, operand := range tests.ForEach {
			text += joint + path.Str + cmp.Or(operatorSigns[operator.Str], " "+operator.Str+" ") + operand.Raw
			joint = ", "
		}
	}
	if c.Retained {
		text += " (or retained)"
	}
	return text
}
