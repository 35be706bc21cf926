package serving

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/config"
)

// NewValidateCommand returns "attesa validate".
func NewValidateCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "validate FILE",
		Short: "Check a configuration file, and the files that it names",
		Long: `Check a configuration file, and the files that it names, as serve would read them.
Every fault is listed with its line, and the exit status is then 2. Nothing is started.
It warns of what is legal but probably not meant, and prints the limits that limits.memory lowers.`,
		Example: `  attesa validate attesa.yaml
  attesa validate /etc/attesa/attesa.yaml && systemctl reload attesa`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return exit.UsageError("the file's name is empty; name one, as in: attesa validate attesa.yaml")
			}
			cfg, err := config.Load(args[0], config.Overrides{})
			if err != nil {
				return configurationError(err)
			}
			for _, warning := range cfg.Warnings {
				terminal.Note(cmd.ErrOrStderr(), "warning: %s", warning)
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid%s\n%s",
				terminal.Harmless(args[0]), describeExpired(cfg), describeFittedLimits(cfg))
			return err
		},
	}
}

func describeExpired(cfg *config.Config) string {
	var keys []string
	for _, c := range cfg.Certificates {
		if c.Describe().Expired(time.Now()) {
			keys = append(keys, c.Key)
		}
	}
	if keys == nil {
		return ""
	}
	return ", but has expired certificates: " + strings.Join(keys, ", ")
}

func describeFittedLimits(cfg *config.Config) string {
	fitted := cfg.FittedLimits()
	if fitted == nil {
		return ""
	}
	return fmt.Sprintf("With limits.memory at %s, these limits apply:\n  %s\n",
		cfg.Limits.Memory, strings.Join(fitted, "\n  "))
}

// configurationError starts each of several faults on a line of its own, where
// an editor can follow it.
func configurationError(err error) error {
	if faults := strings.Count(err.Error(), "\n") + 1; faults > 1 {
		return exit.UsageError("the configuration has %d faults:\n%w", faults, err)
	}
	return exit.UsageError("%w", err)
}
