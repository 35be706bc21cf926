package serving

import (
	"io"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/broker/mosquittodb"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/config/mosquitto"
)

// NewImportCommand returns "attesa import".
func NewImportCommand() *cobra.Command {
	var dataDir string
	cmd := &cobra.Command{
		Use:   "import FILE [--data-dir DIR]",
		Short: "Turn a mosquitto.conf into a configuration, and carry over what Mosquitto saved",
		Long: `Read a mosquitto.conf, with its include_dir, password and ACL files, and print the YAML for it.
Every line that is not carried over is named on standard error. The result never grants more than
the source did: where it would have to, nothing is printed and the exit status is 2.

With --data-dir, the retained messages, sessions, subscriptions and queues in mosquitto.db
are carried over too. Stop Mosquitto first, so that the file has everything.`,
		Example: `  attesa import /etc/mosquitto/mosquitto.conf > attesa.yaml
  attesa import /etc/mosquitto/mosquitto.conf --data-dir attesa-data > attesa.yaml`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if args[0] == "" {
				return exit.UsageError("the file's name is empty; name one, as in: attesa import mosquitto.conf")
			}
			if cmd.Flags().Changed("data-dir") && (dataDir == "" || dataDir == "none") {
				return exit.UsageError("--data-dir needs a directory, as in --data-dir attesa-data")
			}
			return runImport(args[0], dataDir, cmd.OutOrStdout(), cmd.ErrOrStderr())
		},
	}
	cmd.Flags().StringVar(&dataDir, "data-dir", "", "carry mosquitto.db over into `DIR`, which must hold no data yet")
	return cmd
}

func runImport(path, dataDir string, stdout, stderr io.Writer) (err error) {
	if dataDir != "" {
		dataDir, err = filepath.Abs(dataDir) // the YAML may be saved anywhere
		if err != nil {
			return err
		}
	}
	result, err := mosquitto.Import(path, dataDir)
	if err != nil {
		return configurationError(err)
	}
	for _, n := range result.Notes {
		terminal.Note(stderr, "%s", n)
	}
	if from := result.Persistence; from != nil {
		summary, err := mosquittodb.Import(from, dataDir)
		if err != nil {
			return exit.UsageError("nothing was carried over: %w", err)
		}
		for _, note := range summary.Notes {
			terminal.Note(stderr, "%s: %s", from.File, note)
		}
		terminal.Note(stderr, "%s, saved %s ago: carried over %d retained messages, %d sessions, "+
			"%d subscriptions and %d queued messages", from.File, terminal.Roughly(time.Since(summary.Saved)),
			summary.Retained, summary.Sessions, summary.Subscriptions, summary.Queued)
	}
	_, err = io.WriteString(stdout, result.YAML)
	return err
}
