package serving

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/config/mosquitto"
)

// NewImportCommand returns "attesa import".
func NewImportCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "import FILE",
		Short: "Turn a mosquitto.conf into a configuration",
		Long: `Read a mosquitto.conf, with its include_dir, password and ACL files, and print the YAML for it.
Every line that is not carried over is named on standard error. The result never grants more than
the source did: where it would have to, nothing is printed and the exit status is 2.`,
		Example: `  attesa import /etc/mosquitto/mosquitto.conf > attesa.yaml
  attesa validate attesa.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return exit.UsageError("the file's name is empty; name one, as in: attesa import mosquitto.conf")
			}
			yaml, notes, err := mosquitto.Import(args[0])
			if err != nil {
				return configurationError(err)
			}
			for _, n := range notes {
				terminal.Note(cmd.ErrOrStderr(), "%s", n)
			}
			_, err = io.WriteString(cmd.OutOrStdout(), yaml)
			return err
		},
	}
}
