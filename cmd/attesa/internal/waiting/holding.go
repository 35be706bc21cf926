package waiting

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/child"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// splitCommand returns the arguments before --, and the COMMAND after it.
func splitCommand(cmd *cobra.Command, args []string, example string) ([]string, childCommand, error) {
	dash := cmd.ArgsLenAtDash()
	if dash < 0 || dash == len(args) {
		return nil, nil, exit.UsageError("name a COMMAND after --, as in: %s", example)
	}
	command := childCommand(args[dash:])
	return args[:dash], command, command.check()
}

// runHolding runs the command while h lasts, with its fence and one more variable
// in the environment. If stop ends, it gets SIGTERM.
func (c childCommand) runHolding(
	stop context.Context, cmd *cobra.Command, h *client.Hold, stdin io.Reader, variable string,
) error {
	fences := os.Getenv("ATTESA_FENCE")
	if h.Fence != 0 {
		fences = strings.TrimPrefix(fences+","+strconv.FormatUint(h.Fence, 10), ",")
	}
	program := exec.Command(c[0], c[1:]...)
	program.Stdin, program.Stdout, program.Stderr = stdin, cmd.OutOrStdout(), cmd.ErrOrStderr()
	program.Env = append(os.Environ(), "ATTESA_FENCE="+fences, variable)
	switch err := child.Run(stop, h, program); {
	case err == nil:
		return nil
	case errors.Is(err, client.ErrNotHeld):
		return exit.With(exit.Unavailable, "%w; %s was stopped", err, c[0])
	case errors.Is(err, child.ErrHungUp):
		return fmt.Errorf("%w: %w; %s was stopped", exit.ErrCancelled, err, c[0])
	case stop.Err() != nil, diedOfCtrlC(program.ProcessState):
		return exit.ErrCancelled
	default:
		return exit.With(exit.Command, "%s failed: %w", c[0], err)
	}
}

// farewell is how long a release is still tried after a signal, or under a lock.
const farewell = 5 * time.Second

// lingering returns a context that ends a farewell after ctx does.
func lingering(ctx context.Context) (context.Context, context.CancelFunc) {
	later, cancel := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, func() { time.AfterFunc(farewell, cancel) })
	return later, func() { detach(); cancel() }
}
