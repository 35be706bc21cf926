package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A waitJob is one run of wait or barrier: arm, trigger, collect, print.
type waitJob struct {
	request  []byte
	failures []string // the names of the conditions that mean failure
	count    int      // of a follow's matches; 0 for no end
	trigger  trigger
	json     bool
	raw      bool

	terms   wire.Wait // the request, as the waiter reads it
	printer printer
	stored  bool // the waiter keeps an outcome, which has been reported
}

// errReaderGone says that nobody reads a follow's output any more.
var errReaderGone = errors.New("standard output was closed")

func (j *waitJob) run(cmd *cobra.Command, connection *connectionFlags) error {
	parser := connection.parser()
	var fault *wire.Error
	if j.terms, fault = parser.Wait(j.request); fault != nil {
		return usageError("%w", fault)
	}
	if err := j.trigger.prepare(cmd, parser, j.terms.Conditions); err != nil {
		return err
	}
	warnOfDisjointFilters(cmd.ErrOrStderr(), j.terms.Conditions)
	j.printer = printer{
		stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(),
		json: j.json, raw: j.raw, several: j.terms.Follow || j.terms.Mode == wire.AllOf,
	}
	if j.terms.Mode == wire.Barrier && j.terms.ID != "" { // or a member that restarts could count twice
		connection.name = fmt.Sprintf("member %q of barrier %s", j.terms.ID, j.terms.Barrier)
	}
	return connection.withClient(cmd.Context(), func(c *client.Client) error {
		w, err := j.arm(cmd.Context(), c)
		if err != nil {
			return err
		}
		err = j.attend(cmd, c, w)
		if j.terms.Durable {
			j.settleDurable(cmd, w, err)
		}
		return err
	})
}

// maxArmings bounds the attempts at a durable wait whose answers keep being lost.
const maxArmings = 3

// arm arms the wait. If that is interrupted, a durable one may or may not be an
// earlier run's, which matters only to a trigger.
func (j *waitJob) arm(ctx context.Context, c *client.Client) (*client.Wait, error) {
	for n := 1; ; n++ {
		w, err := c.ArmJSON(ctx, j.request)
		switch {
		case !j.terms.Durable || !errors.Is(err, client.ErrInterrupted):
			return w, err
		case j.trigger.exists():
			return nil, fmt.Errorf("%w\n--publish and COMMAND were not run now, and may never have run.\n"+
				"To just collect the outcome, run this again; to start afresh, first run: attesa cancel --id %s", err, shellWord(j.terms.ID))
		case n == maxArmings:
			return nil, err
		}
	}
}

// attend collects while the trigger runs, and returns when both are over. A
// trigger that fails ends the wait, and decides the exit status even if an
// outcome came first, so that the status never depends on a race.
func (j *waitJob) attend(cmd *cobra.Command, c *client.Client, w *client.Wait) error {
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	if j.terms.Follow {
		defer whenReaderLeaves(cmd.OutOrStdout(), func() { stop(errReaderGone) })()
	}

	var triggerErr error
	triggered := make(chan struct{})
	if w.Resumed() && j.trigger.exists() {
		note(cmd.ErrOrStderr(), "wait %q was armed before, so --publish and COMMAND are not run now", j.terms.ID)
		j.trigger = trigger{}
	}
	go func() {
		defer close(triggered)
		if triggerErr = j.trigger.pull(cmd.Context(), c, cmd); triggerErr != nil {
			stop(triggerErr)
		}
	}()

	err := j.collect(ctx, w, newProgress(cmd, &j.terms, w.Resumed(), triggered))
	<-triggered
	if triggerErr != nil {
		j.stored = false // or running it again would trigger again
	}
	return cmp.Or(triggerErr, err)
}

func (j *waitJob) collect(ctx context.Context, w *client.Wait, progress *progress) error {
	for n := 1; ; n++ {
		reply, outcome := progress.next(ctx, w)
		err := j.printer.print(reply)
		switch {
		case j.terms.Follow && (errors.Is(err, syscall.EPIPE) || errors.Is(outcome, errReaderGone)):
			return nil
		case err != nil:
			return err
		}
		j.stored = outcome == nil || errors.Is(outcome, client.ErrTimeout)
		switch {
		case errors.Is(outcome, client.ErrTimeout) && len(reply.Missing) > 0:
			return fmt.Errorf("%w; still missing: %s", outcome, strings.Join(reply.Missing, ", "))
		case errors.Is(outcome, client.ErrTimeout):
			return fmt.Errorf("%w waiting for %s", outcome, describe(&j.terms.Terms))
		case outcome != nil:
			return outcome
		case slices.Contains(j.failures, reply.Condition):
			return exitWith(exitFailure, "%s", reply.Condition)
		case !j.terms.Follow || n == j.count:
			return nil
		case ctx.Err() != nil && !errors.Is(context.Cause(ctx), errReaderGone): // even with a backlog
			return context.Cause(ctx)
		}
	}
}

// settleDurable clears an outcome that has been reported. Anything else, a
// signal included, leaves the wait for the next run.
func (j *waitJob) settleDurable(cmd *cobra.Command, w *client.Wait, result error) {
	_, rejected := errors.AsType[*client.RejectedError](result)
	switch {
	case j.stored:
		if err := w.Cancel(context.WithoutCancel(cmd.Context())); err != nil {
			note(cmd.ErrOrStderr(), "the outcome is still stored (%v); clear it with: attesa cancel --id %s", err, shellWord(j.terms.ID))
		}
	case !rejected && !errors.Is(result, client.ErrCancelled):
		note(cmd.ErrOrStderr(), "the durable wait goes on: run this again to collect it, or end it with: attesa cancel --id %s", shellWord(j.terms.ID))
	}
}

// warnOfDisjointFilters catches "a/x b/y" meant as two waits.
func warnOfDisjointFilters(stderr io.Writer, conditions []wire.Condition) {
	for _, c := range conditions {
		for i, f := range c.Filters {
			if k := slices.IndexFunc(c.Filters[:i], func(g class.Filter) bool { return !f.Overlaps(g) }); k >= 0 {
				note(stderr, "warning: no plain MQTT publish matches both %s and %s, only a message of several classes. "+
					"Use --any to wait for either, or --each for both.", c.Filters[k], f)
				return
			}
		}
	}
}
