package notation

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// This file puts waits into words, close to how the command line says them.

// SpellTerms says what a wait waits for.
func SpellTerms(t *wire.Terms) string {
	var conditions []string
	for _, c := range t.Conditions {
		described := c.Describe()
		described.Retained = false // that matters only at arming
		conditions = append(conditions, SpellCondition(described))
	}
	switch {
	case t.Mode == wire.Barrier:
		return fmt.Sprintf("%d parties at barrier %s", t.Parties, t.Barrier)
	case t.Mode != wire.AllOf:
		return strings.Join(conditions, " or ")
	}
	needed, required := "each", t.Required()
	if t.Need > 0 {
		needed = fmt.Sprint(t.Need)
	}
	return needed + " of " + strings.Join(conditions[:required], ", ") + spellManner(t.InOrder, t.Together) +
		spellFailures(conditions[required:])
}

func spellFailures(failures []string) string {
	if len(failures) == 0 {
		return ""
	}
	return "; fails on " + strings.Join(failures, " or ")
}

// SpellPending says what a listed wait still needs, and how far it has come.
func SpellPending(w wire.Pending) string {
	var open, failures []string
	for _, c := range w.Conditions {
		if c.Failure && w.Mode == wire.AllOf.String() {
			failures = append(failures, SpellCondition(c))
		} else if !c.Met || w.Status != "" {
			open = append(open, SpellCondition(c))
		}
	}
	text := strings.Join(open, "; ")
	switch w.Mode {
	case wire.Barrier.String():
		text = fmt.Sprintf("barrier %s, %d of %d arrived", w.Barrier, w.Arrived, w.Parties)
	case wire.Lock.String():
		text = "lock " + w.Lock
	case wire.Job.String():
		text = "a job of queue " + w.Queue + spellWorker(w.Worker)
	case wire.QueueMode:
		text = fmt.Sprintf("%s (queue %s)", text, w.Queue)
	case wire.AllOf.String():
		needed, required := "all", len(w.Conditions)-len(failures)
		if w.Need > 0 {
			needed = fmt.Sprint(w.Need)
		}
		progress := fmt.Sprintf(", %d met, missing", required-len(open))
		if w.Status != "" {
			progress = ""
		}
		manner := spellManner(w.InOrder, w.Together)
		text = fmt.Sprintf("%s of %d%s%s: %s", needed, required, manner, progress, text) + spellFailures(failures)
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

// SpellHeld says what a listed hold is of.
func SpellHeld(h wire.Held) string {
	switch {
	case h.Slot == nil:
		return fmt.Sprintf("job %d of queue %s, attempt %d%s", h.Seq, h.Queue, h.Attempt, spellWorker(h.Worker))
	case h.Slots > 1:
		return fmt.Sprintf("lock %s, slot %d of %d", h.Lock, *h.Slot, h.Slots)
	}
	return "lock " + h.Lock
}

func spellWorker(worker string) string {
	if worker == "" {
		return ""
	}
	return ", as worker " + worker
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

// SpellCondition writes a listed condition in the words of the command line.
func SpellCondition(c wire.PendingCondition) string {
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
	for _, path := range MembersOf(tests) {
		for _, test := range MembersOf(path.Value) {
			text += lead + path.Name + signOf(test.Name) + spellOperand(test.Value)
			lead = ", "
		}
	}
	return text
}

func spellOperand(operand json.RawMessage) string {
	switch text, isText := jsonText(string(operand)); {
	case !isText:
		return string(operand)
	case terminal.IsPlainWord(text): // the command line sends even false and 7 as text
		return text
	default:
		return strconv.Quote(text)
	}
}

// signOf returns an operator's sign or, if it has none, its name between spaces.
func signOf(operator string) string {
	for _, s := range signs {
		if s.operator == operator {
			return s.sign
		}
	}
	return " " + operator + " "
}
