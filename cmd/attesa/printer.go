package main

import (
	"io"
	"strings"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A printer writes replies: data to stdout, remarks to stderr.
type printer struct {
	stdout, stderr io.Writer
	json, raw      bool
	several        bool // more than one message may be printed
}

func (p printer) print(reply client.Reply) error {
	if reply.JSON == nil {
		return nil
	}
	if p.json {
		return p.write(string(reply.JSON) + "\n")
	}
	if reply.Gap {
		note(p.stderr, "the waiter was away for part of this wait, and could not see messages sent meanwhile")
	}
	matches := reply.Matches
	if matches == nil {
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
			note(p.stderr, "the reply was cut short, and has no value")
		}
		return nil
	}
	text, newline := strings.Join(match.Value, "\n"), len(match.Value) > 0
	if p.raw {
		payload, err := match.Payload()
		if err != nil {
			return err
		}
		text, newline = string(payload), isTerminal(p.stdout)
	} else if match.Encoding != "" {
		note(p.stderr, "the payload is not text, so it is printed in %s; --raw prints its bytes", match.Encoding)
	}
	if newline || p.several { // a loop that reads lines must see an empty message too
		text += "\n"
	}
	return p.write(text)
}

func (p printer) write(text string) error {
	if isTerminal(p.stdout) {
		text = harmless(text)
	}
	_, err := io.WriteString(p.stdout, text)
	return err
}
