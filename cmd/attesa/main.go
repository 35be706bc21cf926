// Attesa lets any MQTT client wait for the next message of a class.
// This command is both the service and its client.
package main

import (
	"context"
	"errors"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/operating"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/serving"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/waiting"
	"github.com/attesa-mqtt/attesa/cmd/internal/repeats"
)

func main() {
	ctx, stop := signalContext()
	status := run(ctx, os.Args[1:], os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run carries out one command line and returns its exit status.
func run(ctx context.Context, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	root := newRootCommand()
	root.SetIn(stdin)
	root.SetOut(stdout)
	root.SetErr(stderr)
	requireShell(root)
	refuseShortFlags(root)
	args = spellOutHelp(root, args)
	root.SetArgs(args)

	understood := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := checkFlags(cmd, args)
		understood = err == nil
		return err
	}
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return 0
	}
	if !understood {
		err = exit.UsageError("%w\nRun '%s --help' for examples.", err, cmd.CommandPath())
	}
	terminal.Note(stderr, "%v", err)
	return exit.Status(err)
}

// checkFlags completes a command's flags from the environment, and judges them together.
func checkFlags(cmd *cobra.Command, args []string) error {
	if cmd.DisableFlagParsing { // a shell is asking how to complete a line
		return nil
	}
	return errors.Join(
		repeats.Check(cmd.Flags(), args),
		input.ApplyEnvironment(cmd.Flags()),
		cmd.ValidateRequiredFlags(),
		cmd.ValidateFlagGroups(),
	)
}

func newRootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "attesa",
		Short: "Wait for the next MQTT message of a class, and get one answer",
		Example: `  attesa serve                              # in one terminal
  attesa wait wkf                           # in a second; prints 42 and ok
  attesa publish wkf.order.approved 42 ok   # in a third`,
		Version:       buildVersion(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetVersionTemplate("attesa {{.Version}}\n")
	root.AddCommand(
		serving.NewServeCommand(),
		serving.NewValidateCommand(),
		serving.NewBackupCommand(),
		serving.NewImportCommand(),
		serving.NewHashPasswordCommand(),

		waiting.NewWaitCommand(),
		waiting.NewBarrierCommand(),
		waiting.NewLockCommand(),
		waiting.NewWorkCommand(),
		waiting.NewPublishCommand(),
		waiting.NewCancelCommand(),

		operating.NewListCommand(),
		operating.NewExplainCommand(),
		operating.NewStatusCommand(),
		operating.NewTopicsCommand(),
		operating.NewClientsCommand(),
		operating.NewDisconnectCommand(),

		newVersionCommand(),
	)
	return root
}

// requireShell makes an unknown shell an error. Cobra would print its help,
// and that would be saved as the completion script.
func requireShell(root *cobra.Command) {
	root.InitDefaultCompletionCmd()
	completion, _, _ := root.Find([]string{"completion"})
	completion.Example = "  source <(attesa completion bash)"
	completion.RunE = func(*cobra.Command, []string) error {
		return exit.UsageError("name bash, zsh, fish or powershell, as in: attesa completion bash")
	}
}
