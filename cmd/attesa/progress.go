package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A progress tells someone at a terminal what a long wait is for. It draws only
// within next, so nothing else that is printed can collide with its line.
type progress struct {
	terminal  io.Writer // nil in a pipe
	subject   string
	start     time.Time
	timeout   time.Duration
	resumed   bool            // so some of the timeout is already spent
	triggered <-chan struct{} // until then, COMMAND has the terminal
}

// Terminal controls. With wrapping off, a line of any length is erased whole.
const (
	eraseLine = "\r\x1b[K"
	wrapOff   = "\x1b[?7l"
	wrapOn    = "\x1b[?7h"
)

func newProgress(cmd *cobra.Command, w *wire.Wait, resumed bool, triggered <-chan struct{}) *progress {
	p := &progress{subject: describe(&w.Terms), start: time.Now(), timeout: w.Timeout, resumed: resumed, triggered: triggered}
	if isTerminal(cmd.OutOrStdout()) && isTerminal(cmd.ErrOrStderr()) && os.Getenv("TERM") != "dumb" {
		p.terminal = cmd.ErrOrStderr()
	}
	return p
}

var errRedraw = errors.New("time to redraw")

// next is w.Next, with a line drawn for each second that it takes.
func (p *progress) next(ctx context.Context, w *client.Wait) (client.Reply, error) {
	if p.terminal == nil {
		return w.Next(ctx)
	}
	for drawn := false; ; {
		second, cancel := context.WithTimeoutCause(ctx, time.Second, errRedraw)
		reply, err := w.Next(second)
		cancel()
		if !errors.Is(err, errRedraw) {
			if drawn {
				fmt.Fprint(p.terminal, eraseLine)
			}
			return reply, err
		}
		select {
		case <-p.triggered:
			if drawn = !inBackground(p.terminal); drawn { // or it would erase what is being typed
				fmt.Fprint(p.terminal, eraseLine+wrapOff+p.line(time.Since(p.start))+wrapOn)
			}
		default:
		}
	}
}

func (p *progress) line(elapsed time.Duration) string {
	clock := fmt.Sprintf("%s left", max(0, p.timeout-elapsed).Round(time.Second))
	if p.timeout == 0 {
		clock = fmt.Sprintf("%s so far", elapsed.Round(time.Second))
	} else if p.resumed {
		clock = "at most " + clock
	}
	return fmt.Sprintf("[%s] waiting for %s", clock, strings.ReplaceAll(harmless(p.subject), "\n", `\n`))
}

// describe says, for people, what a wait waits for.
func describe(t *wire.Terms) string {
	if t.Mode == wire.Barrier {
		return fmt.Sprintf("%d parties at barrier %s", t.Parties, t.Barrier)
	}
	var conditions []string
	for _, c := range t.Conditions {
		var filters []string
		for _, f := range c.Filters {
			filters = append(filters, f.String())
		}
		text := strings.Join(filters, " and ")
		if tests, err := c.Where.MarshalJSON(); err == nil && len(c.Where) > 0 {
			text += " where " + string(tests)
		}
		conditions = append(conditions, text)
	}
	if t.Mode == wire.AllOf {
		return "each of " + strings.Join(conditions, ", ")
	}
	return strings.Join(conditions, " or ")
}
