package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// This file puts waits into words, close to how the command line says them.

// spellTerms says what a wait waits for.
func spellTerms(t *wire.Terms) string {
	var conditions []string
	for _, c := range t.Conditions {
		described := c.Describe()
		described.Retained = false // that matters only at arming
		conditions = append(conditions, spellCondition(described))
	}
	switch {
	case t.Mode == wire.Barrier:
		return fmt.Sprintf("%d parties at barrier %s", t.Parties, t.Barrier)
	case t.Mode != wire.AllOf:
		return strings.Join(conditions, " or ")
	case t.Need > 0:
		return fmt.Sprintf("%d of %s%s", t.Need, strings.Join(conditions, ", "), spellManner(t.InOrder, t.Together))
	}
	return "each of " + strings.Join(conditions, ", ") + spellManner(t.InOrder, t.Together)
}

// spellPending says what a listed wait still needs, and how far it has come.
func spellPending(w wire.Pending) string {
	var open []string
	for _, c := range w.Conditions {
		if !c.Met || w.Status != "" {
			open = append(open, spellCondition(c))
		}
	}
	text := strings.Join(open, "; ")
	switch w.Mode {
	case wire.Barrier.String():
		text = fmt.Sprintf("barrier %s, %d of %d arrived", w.Barrier, w.Arrived, w.Parties)
	case wire.AllOf.String():
		needed := "all"
		if w.Need > 0 {
			needed = fmt.Sprint(w.Need)
		}
		progress := fmt.Sprintf(", %d met, missing", len(w.Conditions)-len(open))
		if w.Status != "" {
			progress = ""
		}
		text = fmt.Sprintf("%s of %d%s%s: %s", needed, len(w.Conditions), spellManner(w.InOrder, w.Together), progress, text)
	case wire.AnyOf.String():
		text = "any of: " + text
	}
	switch {
	case w.Status != "":
		text += fmt.Sprintf(" (ended: %s)", w.Status)
	case w.Follow:
		text += " (follow)"
	case w.Durable:
		text += " (durable)"
	}
	return text
}

func spellManner(inOrder, together bool) string {
	switch {
	case inOrder:
		return " in order"
	case together:
		return " together"
	}
	return ""
}

func spellCondition(c wire.PendingCondition) string {
	text := strings.Join(c.Filters, " and ") + spellTests(" from ", c.From) + spellTests(" where ", c.Where)
	if c.Merge {
		text += " (merged)"
	}
	if c.For != "" {
		text += " for " + c.For
	}
	if c.Silent != "" {
		text += " silent for " + c.Silent
	}
	if c.Retained {
		text += " (or retained)"
	}
	return text
}

// spellTests returns "" for no tests.
func spellTests(lead string, tests json.RawMessage) string {
	text := ""
	for path, operators := range gjson.ParseBytes(tests).ForEach {
		for operator, operand := range operators.ForEach {
			sign := signOf(operator.Str)
			text += lead + path.Str + cmp.Or(sign, " "+operator.Str+" ")
			switch {
			case operand.Type != gjson.String:
				text += operand.Raw
			case isPlainWord(operand.Str): // the command line sends even false and 7 as text
				text += operand.Str
			default:
				text += strconv.Quote(operand.Str)
			}
			lead = ", "
		}
	}
	return text
}

func signOf(operator string) string {
	for _, s := range signs {
		if s.operator == operator {
			return s.sign
		}
	}
	return ""
}

// isPlainWord reports whether text is clear without quotes.
func isPlainWord(text string) bool {
	return text != "" && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.In(r, unicode.L, unicode.N) && !strings.ContainsRune("-_./:", r)
	})
}
