package waiting

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

const lockHelp = `Wait for the lock NAME, run COMMAND, and release the lock. It is renewed meanwhile,
through reconnections. If that fails, COMMAND and its children are stopped before
the lease ends.

COMMAND gets ATTESA_FENCE and ATTESA_SLOT. Whatever attesa publishes inside it is
refused once the lock is no longer held.

Exit status: 0 COMMAND succeeded, 2 bad usage or rejected, 3 no waiter or the lock
was lost, 4 cancelled, 5 COMMAND failed, 124 timeout.`

// NewLockCommand returns "attesa lock".
func NewLockCommand() *cobra.Command {
	const example = "attesa lock press -- ./drive-press.sh"
	var (
		lock           client.Lock
		lease, timeout input.Duration
		connection     connect.Flags
	)
	cmd := &cobra.Command{
		Use:   "lock NAME [flags] -- COMMAND...",
		Short: "Run a command while holding a lock",
		Long:  lockHelp,
		Example: "  " + example + `
  attesa lock firmware --slots 3 --timeout 1h -- ./download.sh`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			names, command, err := splitCommand(cmd, args, example)
			switch {
			case err != nil:
				return err
			case len(names) != 1 || names[0] == "":
				return exit.UsageError("give one NAME, as in: %s", example)
			case lock.Slots < 1:
				return exit.UsageError("--slots must be at least 1")
			}
			lock.Name = names[0]
			lock.Lease, lock.Timeout = time.Duration(lease), time.Duration(timeout)
			return connection.WithClient(cmd.Context(), func(c *client.Client) error {
				return runLocked(cmd, c, lock, command)
			})
		},
	}
	flags := cmd.Flags()
	flags.IntVar(&lock.Slots, "slots", 1, "let `N` hold it at once")
	flags.Var(&lease, "lease", "how long the others wait for a holder that has died (default 10s)")
	flags.Var(&timeout, "timeout", "give up waiting for it after this long, with status 124")
	connection.Register(flags)
	return cmd
}

func runLocked(cmd *cobra.Command, c *client.Client, lock client.Lock, command childCommand) error {
	h, err := c.Lock(cmd.Context(), lock)
	if err != nil {
		return fmt.Errorf("lock %s: %w", lock.Name, err)
	}
	err = command.runHolding(cmd.Context(), cmd, h, cmd.InOrStdin(), "ATTESA_SLOT="+strconv.Itoa(h.Slot))

	ctx, cancel := context.WithTimeout(context.WithoutCancel(cmd.Context()), farewell)
	defer cancel()
	switch released := h.Release(ctx); {
	case released == nil, errors.Is(err, client.ErrNotHeld):
	case errors.Is(released, client.ErrNotHeld) && err == nil:
		return fmt.Errorf("%w before %s did", released, command[0])
	case !errors.Is(released, client.ErrNotHeld):
		terminal.Note(cmd.ErrOrStderr(), "the lock could not be released, and ends with its lease: %v", released)
	}
	return err
}
