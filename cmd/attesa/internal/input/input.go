package input

import (
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
)

// maxPayload is the most that MQTT can carry.
const maxPayload = 256 << 20

// Read reads the file that a flag names, where - is standard input. Of an
// oversized one it reads just enough for it to be refused.
func Read(cmd *cobra.Command, flag, path string) ([]byte, error) {
	content, err := terminal.ReadUnlessCancelled(cmd.Context(), func() ([]byte, error) {
		source := cmd.InOrStdin()
		if path != "-" {
			file, err := os.Open(path)
			if err != nil {
				return nil, err
			}
			defer file.Close()
			source = file
		}
		return io.ReadAll(io.LimitReader(source, maxPayload))
	})
	switch {
	case cmd.Context().Err() != nil:
		return nil, exit.ErrCancelled
	case err != nil:
		return nil, exit.UsageError("%s: %w", flag, err)
	}
	return content, nil
}
