package waiting

import (
	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// runSession is one run of a follow whose matches queue up between runs.
func (j *waitJob) runSession(cmd *cobra.Command, c *client.Client) error {
	s, err := c.OpenSessionJSON(cmd.Context(), j.session, j.request)
	if err != nil {
		return withQueueAdvice(err, "--session", j.session)
	}
	defer s.Close()
	if !s.Resumed() { // a first run cannot be told from one whose session has expired
		terminal.Note(cmd.ErrOrStderr(), "session %q is new, so it has no matches from before now", j.session)
	}
	j.acknowledge = s.Ack
	return j.triggerAndCollect(cmd, c, s, j.trigger)
}
