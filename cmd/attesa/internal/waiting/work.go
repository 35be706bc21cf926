package waiting

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/child"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

const workHelp = `Run COMMAND for each job of QUEUE, one at a time. The first worker creates the
queue, and from then on every message that matches FILTER is a job, whether or not
a worker is running. Workers of one queue share its jobs. Without FILTER, the queue
must exist. End it with 'attesa cancel --queue QUEUE'.

COMMAND reads the job on standard input, as 'attesa wait' would print it, and gets
ATTESA_FENCE and ATTESA_ATTEMPT. Status 0 finishes the job; after any other it goes
out again. Ctrl-C or SIGTERM lets the job in hand finish.

Exit status: 0 --count was reached, 2 bad usage or rejected, 3 no waiter or another
took the --worker name, 4 cancelled, 124 timeout.`

const workExample = "attesa work labels order/packed --select id -- ./print-label.sh"

// queueFlags are the flags of wait that can say what a queue collects.
var queueFlags = []string{
	"where", "merge", "retained", "for", "from", "silent", "any", "request", "select", "raw", "timeout",
}

// A workRun is one run of work.
type workRun struct {
	queue   client.Queue
	request []byte
	command childCommand
	count   int // of jobs to finish; 0 for no end
	printer printer
}

// NewWorkCommand returns "attesa work".
func NewWorkCommand() *cobra.Command {
	var (
		run        workRun
		request    requestFlags
		lease      input.Duration
		connection connect.Flags
	)
	cmd := &cobra.Command{
		Use:   "work QUEUE [FILTER...] [flags] -- COMMAND...",
		Short: "Run a command for each job of a queue that workers share",
		Long:  workHelp,
		Example: "  " + workExample + `
  attesa work alarms 'tele/+/SENSOR' --where 'temperature>80' --json --attempts 3 -- ./call.sh`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			run.queue.Lease = time.Duration(lease)
			if err := run.prepare(cmd, args, &request, &connection); err != nil {
				return err
			}
			return connection.WithClient(cmd.Context(), func(c *client.Client) error { return run.work(cmd, c) })
		},
	}
	flags, waitFlags := cmd.Flags(), pflag.NewFlagSet("wait", pflag.ContinueOnError)
	request.register(waitFlags)
	for _, name := range queueFlags {
		flags.AddFlag(waitFlags.Lookup(name))
	}
	flags.BoolVar(&run.printer.json, "json", false, "give COMMAND the whole reply, as one line of JSON")
	flags.Var(&lease, "lease", "how long a job waits for a worker that has died (default 10s)")
	flags.IntVar(&run.queue.Attempts, "attempts", 0, "give a job up when it has failed `N` times (default never)")
	flags.IntVar(&run.count, "count", 0, "stop after `N` jobs have been finished")
	flags.StringVar(&run.queue.Worker, "worker", "",
		"take the place of an earlier worker of this `NAME`, and its job at once")
	connection.Register(flags)
	return cmd
}

// prepare finds every fault that it can before anything connects.
func (r *workRun) prepare(cmd *cobra.Command, args []string, request *requestFlags, connection *connect.Flags) error {
	names, command, err := splitCommand(cmd, args, workExample)
	switch flags := cmd.Flags(); {
	case err != nil:
		return err
	case len(names) == 0 || names[0] == "":
		return exit.UsageError("name the QUEUE, as in: %s", workExample)
	case flags.Changed("count") && r.count < 1, flags.Changed("attempts") && r.queue.Attempts < 1:
		return exit.UsageError("--count and --attempts must be at least 1")
	}
	if err := input.RefuseEmpty(cmd.Flags(), "request", "worker"); err != nil {
		return err
	}
	r.queue.Name = names[0]
	r.command = command
	r.printer.raw = request.Raw
	if len(names) == 1 && request.json == "" {
		return r.prepareToJoin(cmd, request)
	}
	r.request, _, err = request.build(cmd, names[1:])
	if err != nil {
		return err
	}
	notation.WarnOfFilterSlips(cmd.ErrOrStderr(), notation.FiltersIn(r.request))
	terms, fault := connection.Parser().Wait(r.request)
	if fault != nil {
		return exit.UsageError("%w", fault)
	}
	notation.WarnOfDisjointFilters(cmd.ErrOrStderr(), terms.Conditions)
	r.printer.conditions = terms.Conditions
	return nil
}

// prepareToJoin makes the request for a queue that exists.
func (r *workRun) prepareToJoin(cmd *cobra.Command, request *requestFlags) (err error) {
	for _, name := range queueFlags {
		if name != "timeout" && name != "raw" && cmd.Flags().Changed(name) {
			return exit.UsageError("--%s goes with a FILTER, as in: %s", name, workExample)
		}
	}
	r.request, err = json.Marshal(client.Request{Timeout: time.Duration(request.timeout)})
	return err
}

func (r *workRun) work(cmd *cobra.Command, c *client.Client) error {
	w, err := c.OpenQueueJSON(cmd.Context(), r.queue, r.request)
	if err != nil {
		return withQueueAdvice(err, "--queue", r.queue.Name)
	}
	defer w.Close()
	ctx, cancel := lingering(cmd.Context())
	defer cancel()
	for finished := 0; r.count == 0 || finished < r.count; {
		job, err := r.next(ctx, cmd, w)
		if err != nil {
			return err
		}
		done, err := r.do(cmd, job)
		if err != nil {
			return err
		}
		if done {
			finished++
		}
	}
	return nil
}

// next returns a job that was on its way even after a signal, since leaving it would cost an attempt.
func (r *workRun) next(ctx context.Context, cmd *cobra.Command, w *client.Worker) (*client.Job, error) {
	if cmd.Context().Err() == nil {
		job, err := w.Next(cmd.Context())
		switch {
		case errors.Is(err, client.ErrCancelled) && r.queue.Worker != "":
			return nil, r.displaced()
		case errors.Is(err, client.ErrCancelled):
			return nil, fmt.Errorf("%w: the queue was ended", err)
		case err == nil || cmd.Context().Err() == nil:
			return job, err
		}
	}
	w.Close()
	job, err := w.Next(ctx)
	if err != nil {
		return nil, exit.ErrCancelled
	}
	return job, nil
}

func (r *workRun) displaced() error {
	return exit.With(exit.Unavailable, "another process took over as worker %q, or the queue was ended", r.queue.Worker)
}

// do runs one job and reports how it went. An error ends the run.
func (r *workRun) do(cmd *cobra.Command, job *client.Job) (finished bool, _ error) {
	var text bytes.Buffer
	p := r.printer
	p.stdout, p.stderr = &text, cmd.ErrOrStderr()
	failure := p.print(job.Reply)
	if failure == nil {
		attempt := "ATTESA_ATTEMPT=" + strconv.Itoa(job.Attempt)
		failure = r.command.runHolding(context.WithoutCancel(cmd.Context()), cmd, job.Hold, &text, attempt)
	}
	release := job.Release
	if failure != nil {
		terminal.Note(p.stderr, "job %d, attempt %d: %v", job.Seq, job.Attempt, failure)
		release = job.Fail
	}
	ctx, cancel := lingering(cmd.Context())
	defer cancel()
	switch err := release(ctx); {
	case errors.Is(failure, child.ErrHungUp):
		return false, exit.ErrCancelled
	case errors.Is(err, client.ErrNotHeld) && r.queue.Worker != "" && time.Now().Before(job.Expires()):
		return false, r.displaced()
	case err != nil && failure == nil:
		terminal.Note(p.stderr, "job %d is done, but may go out again: %v", job.Seq, err)
	}
	return failure == nil, nil
}

// withQueueAdvice says how to change what a queue collects, if err is that it collects something else.
func withQueueAdvice(err error, flag, name string) error {
	if r, ok := errors.AsType[*client.RejectedError](err); ok && r.Code == "id_in_use" {
		return fmt.Errorf("%w\nTo change what it collects, first end it with: attesa cancel %s %s",
			err, flag, terminal.ShellWord(name))
	}
	return err
}
