package waiting

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// A waitJob is one run of wait or barrier: arm, trigger, collect, print.
type waitJob struct {
	request      []byte
	failures     []string // the names of the conditions that mean failure
	failureBound bool     // --where, and so perhaps success's own test, applies to them
	count        int      // of a follow's matches; 0 for no end
	session      string
	trigger      trigger
	json, raw    bool
	detach, keep bool

	terms       wire.Wait // the request, as the waiter reads it
	printer     printer
	acknowledge func() error // a session's match, once it is written
	outcome     error        // as the client last gave it
	printed     bool         // that outcome
	triggerErr  error
}

// A replySource is an armed wait, or a session.
type replySource interface {
	Next(context.Context) (client.Reply, error)
	Deadline() (time.Time, bool)
}

// errReaderGone says that nobody reads a follow's output any more.
var errReaderGone = errors.New("standard output was closed")

func (j *waitJob) run(cmd *cobra.Command, connection *connect.Flags) error {
	if err := j.prepare(cmd, connection.Parser()); err != nil {
		return err
	}
	if j.terms.Mode == wire.Barrier && j.terms.ID != "" { // or a member that restarts could count twice
		connection.Name = fmt.Sprintf("member %q of barrier %s", j.terms.ID, j.terms.Barrier)
	}
	return connection.WithClient(cmd.Context(), func(c *client.Client) error {
		switch {
		case j.terms.Durable:
			return j.runDurable(cmd, c)
		case j.session != "":
			return j.runSession(cmd, c)
		}
		w, err := j.trigger.arm(cmd.Context(), c, j.request, j.terms.Send)
		if err != nil {
			return err
		}
		return j.triggerAndCollect(cmd, c, w, j.trigger)
	})
}

// prepare finds every fault that it can before anything connects.
func (j *waitJob) prepare(cmd *cobra.Command, parser wire.Parser) error {
	notation.WarnOfFilterSlips(cmd.ErrOrStderr(), notation.FiltersIn(j.request)) // a slip may explain a fault
	var fault *wire.Error
	j.terms, fault = parser.Wait(j.request)
	switch {
	case fault != nil:
		return exit.UsageError("%w", fault)
	case (j.detach || j.keep) && !j.terms.Durable:
		return exit.UsageError("--detach and --keep go with --durable, " +
			"as in: attesa wait --durable --id order-42 wkf.order --detach")
	case j.session != "" && !j.terms.Follow:
		return exit.UsageError("--session goes with --follow or --count, " +
			"as in: attesa wait --follow --session labels order.packed")
	}
	if err := j.trigger.prepare(cmd, parser, &j.terms.Terms, j.session != "" || j.terms.Claim != nil); err != nil {
		return err
	}
	notation.WarnOfDisjointFilters(cmd.ErrOrStderr(), j.terms.Conditions)
	j.printer = printer{
		stdout: cmd.OutOrStdout(), stderr: cmd.ErrOrStderr(), conditions: j.terms.Conditions,
		json: j.json, raw: j.raw, several: j.terms.Follow || j.terms.Mode == wire.AllOf,
	}
	return nil
}

// triggerAndCollect collects while the trigger runs, and returns when both are
// over. A trigger that fails ends the wait, and decides the exit status even if
// an outcome came first, so that the status never depends on a race.
func (j *waitJob) triggerAndCollect(cmd *cobra.Command, c *client.Client, source replySource, due trigger) error {
	ctx, stop := context.WithCancelCause(cmd.Context())
	defer stop(nil)
	if j.terms.Follow {
		defer terminal.WhenReaderLeaves(cmd.OutOrStdout(), func() { stop(errReaderGone) })()
	}

	triggered := make(chan struct{})
	go func() {
		defer close(triggered)
		j.triggerErr = due.run(cmd.Context(), c, cmd)
		if j.triggerErr != nil {
			stop(j.triggerErr)
		}
	}()

	err := j.collect(ctx, cmd, source, newProgress(cmd, &j.terms, source, triggered))
	<-triggered
	return cmp.Or(j.triggerErr, err)
}

func (j *waitJob) collect(ctx context.Context, cmd *cobra.Command, source replySource, progress *progress) error {
	for n := 1; ; n++ {
		reply, outcome := progress.next(ctx, source)
		// Only a signal cuts a write short.
		err := terminal.WriteUnlessCancelled(cmd.Context(), func() error { return j.printer.print(reply) })
		j.outcome, j.printed = outcome, err == nil
		if j.printed && outcome == nil && j.acknowledge != nil {
			err = j.acknowledge()
		}
		switch {
		case j.terms.Follow && (errors.Is(err, syscall.EPIPE) || errors.Is(outcome, errReaderGone)):
			return nil
		case err != nil:
			return err
		case errors.Is(outcome, client.ErrTimeout):
			return j.timedOut(reply)
		case outcome != nil:
			return outcome
		case slices.Contains(j.failures, reply.Condition):
			return exit.With(exit.Failure, "%s", reply.Condition)
		case !j.terms.Follow || n == j.count:
			return nil
		case ctx.Err() != nil && !errors.Is(context.Cause(ctx), errReaderGone): // even with a backlog
			return context.Cause(ctx)
		}
	}
}
