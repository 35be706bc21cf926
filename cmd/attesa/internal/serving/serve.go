package serving

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"
	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/headroom"
)

type serveFlags struct {
	connect.Credentials
	config         string
	allowAnonymous bool
	overrides      config.Overrides
}

// NewServeCommand returns "attesa serve".
func NewServeCommand() *cobra.Command {
	var f serveFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Run the waiter, with its own broker or on yours",
		Long: `Run the waiter, with its own broker or on yours.
With no configuration the broker listens on 127.0.0.1:1883, and is open to this machine.
What it has acknowledged is kept in your state directory, which the log names.
SIGHUP reloads the configuration. SIGTERM or Ctrl-C stops, and tells pending waits so.`,
		Example: `  attesa serve
  attesa serve --config /etc/attesa/attesa.yaml
  attesa serve --data-dir ./data --http 127.0.0.1:8080   # its data here, and the console
  attesa serve --upstream tcp://127.0.0.1:1883           # beside Mosquitto`,
		Args:   cobra.NoArgs,
		PreRun: func(*cobra.Command, []string) { abortOnPanic() },
		RunE: func(cmd *cobra.Command, _ []string) error {
			o := &f.overrides
			if cmd.Flags().Changed("allow-anonymous") {
				o.AllowAnonymous = &f.allowAnonymous
			}
			if cmd.Flags().Changed("config") && f.config == "" { // the defaults would have no users
				return exit.UsageError("--config is empty; is a shell variable unset?")
			}
			o.Username, o.Password, o.PasswordFile = f.Username, os.Getenv("ATTESA_PASSWORD"), f.PasswordFile
			o.CA, o.Cert, o.Key = f.CA, f.Cert, f.Key
			load := func() (*config.Config, error) { return config.Load(f.config, *o) }
			return serve(cmd.Context(), load, cmd.ErrOrStderr())
		},
	}
	flags, o := cmd.Flags(), &f.overrides
	flags.SortFlags = false
	flags.StringVar(&f.config, "config", "", "read the configuration from this YAML `FILE`")
	flags.StringSliceVar(&o.Listen, "listen", nil,
		"listen for MQTT on `HOST:PORT`; may be repeated (default 127.0.0.1:1883)")
	flags.BoolVar(&f.allowAnonymous, "allow-anonymous", false, "let anyone in, even from other machines")
	flags.StringVar(&o.Upstream, "upstream", "", "embed no broker, and use the one at this `URL`")
	flags.StringVar(&o.HTTP, "http", "", "serve HTTP, metrics and the console on `HOST:PORT`")
	flags.StringVar(&o.DataDir, "data-dir", "",
		"store waits, sessions and retained messages in `DIR`, or none (default in your state directory)")
	flags.StringVar(&o.Prefix, "prefix", "", "the `LEVEL` that the waiter's topics stand under (default attesa)")
	input.FromEnvironment(flags, "config", "listen", "allow-anonymous", "upstream", "http", "data-dir", "prefix")
	f.Register(flags)
	return cmd
}

// serve runs the service until ctx ends.
func serve(ctx context.Context, load func() (*config.Config, error), stderr io.Writer) error {
	hangUps := make(chan os.Signal, 1)
	signal.Notify(hangUps, syscall.SIGHUP)
	defer signal.Stop(hangUps)

	cfg, err := load()
	if err != nil {
		return configurationError(err)
	}
	started := extendStartTimeout()
	s, err := startServer(cfg, stderr)
	started()
	if err != nil {
		return err
	}
	headroom.Manage(ctx) // only now, since reading data_dir is quicker with Go's own rule
	for {
		tellSystemd(s.log, daemon.SdNotifyReady)
		select {
		case <-hangUps:
			tellSystemd(s.log, daemon.SdNotifyReloading+"\n"+daemon.SdNotifyMonotonicUsec())
			s.reload(load())
		case <-ctx.Done():
			tellSystemd(s.log, daemon.SdNotifyStopping)
			return s.stop()
		}
	}
}

// extendStartTimeout keeps systemd waiting until started is called, since reading
// a large data_dir from a slow card may take longer than it allows.
func extendStartTimeout() (started func()) {
	const every, by = 10 * time.Second, time.Minute
	done := make(chan struct{})
	var extending sync.WaitGroup
	extending.Go(func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(every):
				// A failure is logged when it meets READY too.
				_, _ = daemon.SdNotify(false, fmt.Sprint("EXTEND_TIMEOUT_USEC=", by.Microseconds()))
			}
		}
	})
	return func() {
		close(done)
		extending.Wait()
	}
}

func tellSystemd(log *slog.Logger, state string) {
	if _, err := daemon.SdNotify(false, state); err != nil {
		log.Warn("cannot notify systemd", "error", err)
	}
}
