package waiting

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// runDurable is one run of a wait that may take several.
func (j *waitJob) runDurable(cmd *cobra.Command, c *client.Client) error {
	w, err := j.armDurable(cmd.Context(), c)
	if err == nil && w.Resumed() && j.trigger.exists() && !w.Triggered() {
		return j.errUntriggered()
	}
	if err == nil {
		err = j.useDurable(cmd, c, w)
		j.settle(cmd, w)
	}
	// A stored rejection looks like a refusal of this request. Clearing after
	// that could end a good wait of the same id, so it is left to the user.
	if r, ok := errors.AsType[*client.RejectedError](err); ok && slices.Contains(storedRejections, wire.Code(r.Code)) {
		return fmt.Errorf("%w\nIf this repeats once its cause is mended, "+
			"it is the wait's stored outcome; clear it with: %s", err, j.cancelCommand())
	}
	return err
}

// useDurable runs the trigger if this run armed the wait, and collects unless it is to detach.
func (j *waitJob) useDurable(cmd *cobra.Command, c *client.Client, w *client.Wait) error {
	due := j.trigger
	switch {
	case w.Resumed() && (due.exists() || due.messages != nil):
		terminal.Note(cmd.ErrOrStderr(),
			"wait %q was armed before, so --publish and COMMAND are not run now", j.terms.ID)
		due = trigger{}
	case w.Resumed() && j.detach:
		terminal.Note(cmd.ErrOrStderr(), "wait %q was armed before, and is left as it is", j.terms.ID)
	case due.exists():
		due.succeeded = func(ctx context.Context) error { return j.markTriggered(ctx, w) }
	}
	if j.detach {
		j.triggerErr = due.run(cmd.Context(), c, cmd)
		return j.triggerErr
	}
	return j.triggerAndCollect(cmd, c, w, due)
}

// errUntriggered is for a wait whose message may never have been asked for.
func (j *waitJob) errUntriggered() error {
	what := "COMMAND"
	if !j.trigger.inRequest && j.trigger.messages != nil {
		what = "--publish and COMMAND"
	}
	return exit.With(exit.Unavailable, "wait %q was armed before, but no run has recorded the success of %s.\n"+
		"To collect the outcome anyway, run this without %[2]s; to start afresh, first run: %s",
		j.terms.ID, what, j.cancelCommand())
}

// timeToMark is how long recording a trigger's success may hold up a run that would otherwise end.
const timeToMark = 5 * time.Second

// markTriggered records that the trigger has succeeded, even if a signal has come since.
func (j *waitJob) markTriggered(ctx context.Context, w *client.Wait) error {
	marking, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeToMark)
	defer cancel()
	err := w.MarkTriggered(marking)
	if err == nil || !j.detach { // a run that collects keeps trying, and reports a wait that is lost
		return nil
	}
	return exit.With(exit.Unavailable, "the trigger has succeeded, but that could not be recorded: %w", err)
}

// storedRejections are the codes that can end a wait which was accepted.
var storedRejections = []wire.Code{wire.NotAuthorized, wire.Limit, wire.Unsupported}

// maxArmings bounds the attempts at a durable wait whose answers keep being lost.
const maxArmings = 3

// armDurable arms the wait. If that is interrupted, it may or may not be an
// earlier run's, which matters only to a trigger.
func (j *waitJob) armDurable(ctx context.Context, c *client.Client) (*client.Wait, error) {
	for n := 1; ; n++ {
		w, err := j.trigger.arm(ctx, c, j.request, j.terms.Send)
		switch {
		case !errors.Is(err, client.ErrInterrupted):
			return w, err
		case j.trigger.exists():
			return nil, fmt.Errorf("%w\n--publish and COMMAND were not run now, and may never have run.\n"+
				"To just collect the outcome, run this without them; "+
				"to start afresh, first run: %s",
				err, j.cancelCommand())
		case n == maxArmings:
			return nil, err
		}
	}
}

// settle clears an outcome that has been reported, unless it is to be kept. Anything else, a signal
// included, leaves the wait as it is, and says what the next run will do.
func (j *waitJob) settle(cmd *cobra.Command, w *client.Wait) {
	stderr := cmd.ErrOrStderr()
	switch _, rejected := errors.AsType[*client.RejectedError](j.outcome); {
	case errors.Is(j.outcome, client.ErrLost) && (j.trigger.exists() || j.trigger.messages != nil):
		terminal.Note(stderr,
			"there is nothing to collect: running this again starts a new wait, and repeats --publish and COMMAND")
	case errors.Is(j.outcome, client.ErrLost):
		terminal.Note(stderr, "there is nothing to collect: running this again starts a new wait")
	case errors.Is(j.outcome, client.ErrCancelled), rejected && j.triggerErr == nil:
	case j.triggerErr != nil: // even after an outcome, or running it again would trigger again
		terminal.Note(stderr, "the durable wait stays, and a run without --publish or COMMAND "+
			"would collect it; to start afresh, first run: %s", j.cancelCommand())
	case j.detach, j.keep && j.reported():
	case j.reported():
		if err := w.Cancel(context.WithoutCancel(cmd.Context())); err != nil {
			terminal.Note(stderr, "the outcome is still stored (%v); clear it with: %s", err, j.cancelCommand())
		}
	default:
		terminal.Note(stderr, "the durable wait goes on: run this again to collect it, or end it with: %s",
			j.cancelCommand())
	}
}

// reported says whether a match or a timeout has been printed.
func (j *waitJob) reported() bool {
	return j.printed && (j.outcome == nil || errors.Is(j.outcome, client.ErrTimeout))
}

func (j *waitJob) cancelCommand() string {
	id := j.terms.ID
	if start, ok := strings.CutSuffix(id, "*"); ok {
		id = start + `\*`
	}
	return "attesa cancel --id " + terminal.ShellWord(id)
}
