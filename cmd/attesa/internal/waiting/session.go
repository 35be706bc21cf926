package waiting

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// runSession is one run of a follow whose matches queue up between runs.
func (j *waitJob) runSession(cmd *cobra.Command, c *client.Client, mark sessionMark) error {
	s, err := c.OpenSessionJSON(cmd.Context(), j.session, j.request)
	if r, ok := errors.AsType[*client.RejectedError](err); ok && r.Code == "id_in_use" {
		return fmt.Errorf("%w\nTo change what a session follows, first end it with: attesa cancel --session %s",
			err, terminal.ShellWord(j.session))
	} else if err != nil {
		return err
	}
	defer s.Close()

	if mark.exists() && !s.Resumed() {
		return exit.With(exit.Unavailable, "interrupted: the broker no longer had session %q, "+
			"so matches may have been missed. It expired, or the service restarted without a data_dir. "+
			"It goes on from now.", j.session)
	}
	if err := mark.set(); err != nil {
		terminal.Note(cmd.ErrOrStderr(), "warning: if the broker ever loses this session, "+
			"the next run cannot tell: %v. Set $XDG_STATE_HOME to a directory that it may write.", err)
	}

	j.acknowledge = s.Ack
	err = j.triggerAndCollect(cmd, c, s, j.trigger)
	_, rejected := errors.AsType[*client.RejectedError](j.outcome)
	if rejected || errors.Is(j.outcome, client.ErrTimeout) || errors.Is(j.outcome, client.ErrCancelled) {
		mark.remove()
	}
	return err
}

// A sessionMark is an empty file that says that a session was begun from this
// account. A broker that has lost a session cannot tell its next run from a first one.
type sessionMark struct{ path string }

func markOf(connection *connect.Flags, name string) sessionMark {
	state := os.Getenv("XDG_STATE_HOME")
	if home, err := os.UserHomeDir(); state == "" && err == nil {
		state = filepath.Join(home, ".local", "state")
	}
	if state == "" {
		return sessionMark{}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%s %q", connection.Identity(), name))
	return sessionMark{filepath.Join(state, "attesa", fmt.Sprintf("session-%x", sum[:12]))}
}

func (m sessionMark) exists() bool {
	_, err := os.Stat(m.path)
	return err == nil
}

func (m sessionMark) set() error {
	switch {
	case m.path == "":
		return errors.New("there is no home directory")
	case m.exists():
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(m.path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(m.path, nil, 0o600)
}

// remove ignores a failure, which at worst has the next run report a gap.
func (m sessionMark) remove() { _ = os.Remove(m.path) }
