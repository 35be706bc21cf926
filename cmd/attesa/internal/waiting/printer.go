package waiting

import (
	"cmp"
	"io"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A printer writes replies: data to stdout, remarks to stderr.
type printer struct {
	stdout, stderr io.Writer
	json, raw      bool
	several        bool // more than one message may be printed
	conditions     []wire.Condition
}

func (p printer) print(reply client.Reply) error {
	if reply.JSON == nil {
		return nil
	}
	if p.json {
		return terminal.Write(p.stdout, string(reply.JSON)+"\n")
	}
	if reply.Gap && reply.Seq > 0 {
		terminal.Note(p.stderr, "matches before this one may be missing")
	} else if reply.Gap {
		terminal.Note(p.stderr, "the waiter was away for part of this wait, and could not see messages sent meanwhile")
	}
	matches := slices.Concat(reply.Matches, reply.Partial)
	if len(matches) == 0 {
		matches = []client.Reply{reply}
	}
	for _, match := range matches {
		if err := p.printMatch(match); err != nil {
			return err
		}
	}
	return nil
}

func (p printer) printMatch(match client.Reply) error {
	if match.Value == nil {
		if match.Truncated {
			terminal.Note(p.stderr, "the reply was cut short, and has no value")
		}
		return nil
	}
	p.noteSilence(match)
	text, newline := strings.Join(match.Value, "\n"), len(match.Value) > 0
	if p.raw {
		payload, err := match.Payload()
		if err != nil {
			return err
		}
		text, newline = string(payload), terminal.Is(p.stdout)
	} else if match.Encoding != "" {
		terminal.Note(p.stderr,
			"the payload is not text, so it is printed in %s; --raw prints its bytes", match.Encoding)
	}
	if newline || p.several { // a loop that reads lines must see an empty message too
		text += "\n"
	}
	return terminal.Write(p.stdout, text)
}

// noteSilence says who fell silent, since such a match has no value to print.
func (p printer) noteSilence(match client.Reply) {
	at := slices.IndexFunc(p.conditions, func(c wire.Condition) bool { return c.Name == match.Condition })
	if at < 0 || p.conditions[at].Silent == 0 {
		return
	}
	c := p.conditions[at].Describe()
	subject := cmp.Or(match.Topic, strings.Join(match.Classes, ", "), strings.Join(c.Filters, " and "))
	terminal.Note(p.stderr, "%s has been silent for %s", terminal.OneLine(subject), c.Silent)
}
