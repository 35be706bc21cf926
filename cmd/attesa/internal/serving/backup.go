package serving

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// NewBackupCommand returns "attesa backup".
func NewBackupCommand() *cobra.Command {
	var configFile, dataDir string
	cmd := &cobra.Command{
		Use:   "backup FILE",
		Short: "Write a consistent copy of data_dir, while the service runs",
		Long: `Write a consistent copy of data_dir to FILE as a .tar.gz, or with "-" to standard output.
It has all that was acknowledged before the command began. It reads the files, so it runs on the
service's machine, which goes on serving. Without flags it takes the data_dir of a plain "attesa serve".
To restore, stop the service, empty data_dir and unpack FILE there.`,
		Example: `  attesa backup attesa.tar.gz
  sudo attesa backup /backups/attesa.tar.gz --data-dir /var/lib/attesa`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			flags := cmd.Flags()
			if args[0] == "" || flags.Changed("config") && configFile == "" ||
				flags.Changed("data-dir") && dataDir == "" {
				return exit.UsageError("a name is empty; is a shell variable unset?")
			}
			dir, err := dataDirToBackUp(configFile, dataDir)
			if err != nil {
				return err
			}
			if args[0] == "-" && terminal.Is(cmd.OutOrStdout()) {
				return exit.UsageError("a backup is not for a terminal; name a file, or pipe it to a program")
			}
			if args[0] == "-" {
				return explainBackup(store.Backup(dir, untilDone{cmd.Context(), cmd.OutOrStdout()}))
			}
			if err := backUpTo(cmd.Context(), args[0], dir); err != nil {
				return err
			}
			terminal.Note(cmd.ErrOrStderr(), "backed up %s to %s", dir, args[0])
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&dataDir, "data-dir", "", "the service's data_dir is `DIR`; this beats --config")
	flags.StringVar(&configFile, "config", "", "take data_dir from the service's YAML `FILE`")
	input.FromEnvironment(flags, "config", "data-dir")
	return cmd
}

// dataDirToBackUp finds the directory as serve would.
func dataDirToBackUp(configFile, dataDir string) (string, error) {
	if dataDir != "" {
		configFile = ""
	}
	cfg, err := config.Load(configFile, config.Overrides{DataDir: dataDir})
	if err != nil {
		return "", configurationError(err)
	}
	if _, err := withDefaultDataDir(cfg); err != nil {
		return "", err
	}
	if cfg.InMemory {
		return "", exit.UsageError("this service keeps everything in memory, so there is nothing to back up")
	}
	return cfg.DataDir, nil
}

// backUpTo replaces the file only with a backup that is whole and synced.
func backUpTo(ctx context.Context, path, dir string) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if info, err := os.Stat(path); err == nil && !info.Mode().IsRegular() {
		return exit.UsageError(`%s is not a plain file; name one, or "-" for standard output`, path)
	}
	if store.Owns(dir, path) {
		return exit.UsageError("%s would be taken for a file of the store; name one outside data_dir", path)
	}
	draft, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return fmt.Errorf("%s cannot be written: %w", path, errors.Unwrap(err)) // without the draft's name
	}
	err = explainBackup(store.Backup(dir, untilDone{ctx, draft}))
	if err == nil {
		err = draft.Sync()
	}
	if err = errors.Join(err, draft.Close()); err == nil {
		err = os.Rename(draft.Name(), path)
	}
	if err != nil {
		return errors.Join(err, os.Remove(draft.Name()))
	}
	return store.SyncDir(filepath.Dir(path))
}

// untilDone is a writer that Ctrl-C stops.
type untilDone struct {
	ctx context.Context
	to  io.Writer
}

func (w untilDone) Write(data []byte) (int, error) {
	if w.ctx.Err() != nil {
		return 0, exit.ErrCancelled
	}
	return w.to.Write(data)
}

func explainBackup(err error) error {
	switch {
	case errors.Is(err, store.ErrNoStore):
		return exit.UsageError("%w\nThe service's log names its own at the start; give that as --data-dir DIR", err)
	case errors.Is(err, os.ErrPermission):
		return fmt.Errorf("%w\nOnly the service's user and root can read data_dir", err)
	}
	return err
}
