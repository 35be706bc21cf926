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

	terms      wire.Wait // the request, as the waiter reads it
	printer    printer
	outcome    error // as the client last gave it
	printed    bool  // that outcome
	triggerErr error
}

// errReaderGone says that nobody reads a follow's output any more.
var errReaderGone = errors.New("standard output was closed")

func (j *waitJob) run(cmd *cobra.Command, connection *connectionFlags) error {
	parser := connection.parser()
	var fault *wire.Error
	if j.terms, fault = parser.Wait(j.request); fault != nil {
		return usageError("%w", fault)
	}
	if err := j.trigger.prepare(cmd, parser, &j.terms.Terms); err != nil {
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
		if j.terms.Durable {
			return j.runDurable(cmd, c)
		}
		w, err := c.ArmJSON(cmd.Context(), j.request)
		if err != nil {
			return err
		}
		return j.attend(cmd, c, w)
	})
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

	triggered := make(chan struct{})
	due := j.trigger
	if w.Resumed() && due.exists() {
		note(cmd.ErrOrStderr(), "wait %q was armed before, so --publish and COMMAND are not run now", j.terms.ID)
		due = trigger{}
	}
	go func() {
		defer close(triggered)
		if j.triggerErr = due.pull(cmd.Context(), c, cmd); j.triggerErr != nil {
			stop(j.triggerErr)
		}
	}()

	err := j.collect(ctx, cmd, w, newProgress(cmd, &j.terms, w.Resumed(), triggered))
	<-triggered
	return cmp.Or(j.triggerErr, err)
}

func (j *waitJob) collect(ctx context.Context, cmd *cobra.Command, w *client.Wait, progress *progress) error {
	for n := 1; ; n++ {
		reply, outcome := progress.next(ctx, w)
		err := unlessCancelled(cmd.Context(), func() error { return j.printer.print(reply) }) // only a signal cuts a write short
		j.outcome, j.printed = outcome, err == nil
		switch {
		case j.terms.Follow && (errors.Is(err, syscall.EPIPE) || errors.Is(outcome, errReaderGone)):
			return nil
		case err != nil:
			return err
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
