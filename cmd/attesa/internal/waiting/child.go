package waiting

import (
	"context"
	"os"
	"os/exec"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
)

// A childCommand is the COMMAND after --: a program and its arguments, which no shell reads.
type childCommand []string

// check finds a program that is missing, before anything is armed or sent.
func (c childCommand) check() error {
	if _, err := exec.LookPath(c[0]); err != nil {
		return exit.With(exit.Command, "COMMAND cannot run: %w", err)
	}
	return nil
}

// run runs the command to its end, with its output on standard error. If ctx ends, it gets SIGTERM.
func (c childCommand) run(ctx context.Context, cmd *cobra.Command) error {
	child := exec.CommandContext(ctx, c[0], c[1:]...)
	child.Stdin, child.Stdout, child.Stderr = cmd.InOrStdin(), cmd.ErrOrStderr(), cmd.ErrOrStderr()
	child.Cancel = func() error { return child.Process.Signal(syscall.SIGTERM) }
	err := child.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case diedOfCtrlC(child.ProcessState): // which can reach it before this process
		return exit.ErrCancelled
	}
	return exit.With(exit.Command, "%s failed: %w", c[0], err)
}

func diedOfCtrlC(state *os.ProcessState) bool {
	if state == nil {
		return false
	}
	status, ok := state.Sys().(syscall.WaitStatus)
	return ok && status.Signaled() && status.Signal() == syscall.SIGINT
}
