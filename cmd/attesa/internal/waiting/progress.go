package waiting

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A progress tells someone at a terminal what a long wait is for. It draws only
// within next, so nothing else that is printed can collide with its line.
type progress struct {
	terminal  io.Writer // nil in a pipe
	subject   string
	start     time.Time
	deadline  time.Time       // zero if there is none
	triggered <-chan struct{} // until then, COMMAND has the terminal
}

func newProgress(cmd *cobra.Command, w *wire.Wait, source replySource, triggered <-chan struct{}) *progress {
	p := &progress{subject: notation.SpellTerms(&w.Terms), start: time.Now(), triggered: triggered}
	p.deadline, _ = source.Deadline()
	if terminal.Is(cmd.OutOrStdout()) && terminal.Is(cmd.ErrOrStderr()) && os.Getenv("TERM") != "dumb" {
		p.terminal = cmd.ErrOrStderr()
	}
	return p
}

var errRedraw = errors.New("time to redraw")

// next is source.Next, with a line drawn for each second that it takes.
func (p *progress) next(ctx context.Context, source replySource) (client.Reply, error) {
	if p.terminal == nil {
		return source.Next(ctx)
	}
	for drawn := false; ; {
		second, cancel := context.WithTimeoutCause(ctx, time.Second, errRedraw)
		reply, err := source.Next(second)
		cancel()
		if !errors.Is(err, errRedraw) {
			if drawn {
				fmt.Fprint(p.terminal, terminal.EraseLine)
			}
			return reply, err
		}
		select {
		case <-p.triggered:
			drawn = !terminal.InBackground(p.terminal) // or it would erase what is being typed
			if drawn {
				fmt.Fprint(p.terminal, terminal.EraseLine+terminal.WrapOff+p.line(time.Now())+terminal.WrapOn)
			}
		default:
		}
	}
}

func (p *progress) line(now time.Time) string {
	clock := duration.Format(now.Sub(p.start).Round(time.Second)) + " so far"
	if !p.deadline.IsZero() {
		clock = duration.Format(max(0, p.deadline.Sub(now)).Round(time.Second)) + " left"
	}
	return fmt.Sprintf("[%s] waiting for %s", clock, terminal.OneLine(p.subject))
}
