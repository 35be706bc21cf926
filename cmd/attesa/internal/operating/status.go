package operating

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// NewStatusCommand returns "attesa status".
func NewStatusCommand() *cobra.Command {
	var (
		asJSON     bool
		connection connect.Flags
	)
	cmd := &cobra.Command{
		Use:   "status [flags]",
		Short: "Check that the waiter answers",
		Long: `Send the waiter a request, and print its state. The exit status is 0 if it is
well, and 3 if there is no broker, no waiter, or data_dir cannot be written.
An admin also sees the bridges; one that is down does not change the status.`,
		Example: `  attesa status
  attesa status --connect-timeout 30s && ./start-the-line`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return connection.WithClient(cmd.Context(), func(c *client.Client) error {
				return printStatus(cmd.Context(), c, cmd.OutOrStdout(), asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the state as JSON")
	connection.Register(cmd.Flags())
	return cmd
}

// A serviceState is what status prints.
type serviceState struct {
	wire.Service
	Bridges []wire.Bridge `json:"bridges,omitempty"`
}

func printStatus(ctx context.Context, c *client.Client, out io.Writer, asJSON bool) error {
	state, err := askState(ctx, c)
	if err != nil {
		return err
	}
	if asJSON {
		err = printJSON(out, state)
	} else {
		_, err = io.WriteString(out, spellState(state, time.Now()))
	}
	switch {
	case !state.Ready:
		return errors.New("the waiter is stopping, or has lost its broker")
	case state.Store == wire.StoreFailing:
		return errors.New("data_dir cannot be written, so what must be stored is refused; the service's log says why")
	}
	return err
}

func askState(ctx context.Context, c *client.Client) (serviceState, error) {
	page, err := readAnswer[wire.Listing](c.List(ctx, client.ListRequest{Limit: 1}))
	state := serviceState{Service: page.Service}
	if admin := state.Pending != nil; err != nil || !admin || state.Mode != wire.Embedded {
		return state, err
	}
	roster, err := readAnswer[wire.Roster](c.Clients(ctx, client.ClientsRequest{Limit: 1}))
	if r, ok := errors.AsType[*client.RejectedError](err); ok && wire.Code(r.Code) == wire.Unsupported {
		return state, nil // the hook in a stock mochi server has neither a roster nor bridges
	}
	state.Bridges = roster.Bridges
	return state, err
}

func spellState(s serviceState, now time.Time) string {
	text := ""
	line := func(name, value string) { text += fmt.Sprintf("%-8s %s\n", name, terminal.OneLine(value)) }
	status := wire.Online
	if !s.Ready {
		status = wire.Offline
	}
	line("status", status)
	line("mode", s.Mode)
	if s.Damage != nil {
		s.Store += fmt.Sprintf("; %v; the log says what, and where the files were set aside", s.Damage)
	}
	line("store", s.Store)
	if s.Lease != "" {
		line("lease", s.Lease+", in JetStream")
	}
	if s.Pending != nil {
		line("pending", fmt.Sprint(*s.Pending))
	}
	for _, c := range s.Certificates {
		line("tls", c.Key+": "+cmp.Or(c.Warning(now), "valid until "+c.Expires.Format(time.DateOnly)))
	}
	for _, b := range s.Bridges {
		line("bridge", spellBridge(b, now))
		for _, trouble := range spellTroubles(b) {
			line("", trouble)
		}
	}
	return text
}

func spellBridge(b wire.Bridge, now time.Time) string {
	state := "down"
	if b.Connected {
		state = "connected"
	}
	if !b.Since.IsZero() {
		state += " for " + terminal.Roughly(now.Sub(b.Since))
	}
	text := fmt.Sprintf("%s (%s): %s, %d queued, %d dropped, %d sent, %d received",
		b.Name, b.URL, state, b.Queued, b.Dropped, b.Sent, b.Received)
	if b.Error != "" {
		text += "; " + b.Error
	}
	return text
}

// spellTroubles says what is wrong with a bridge, even if it is connected.
func spellTroubles(b wire.Bridge) (lines []string) {
	if b.SessionsLost > 0 {
		lines = append(lines, fmt.Sprintf("sessions that the far broker has lost, with what they held: %d",
			b.SessionsLost))
	}
	for _, filter := range b.RefusedSubscriptions {
		lines = append(lines, "the far broker refused the subscription to "+filter)
	}
	if b.Refused > 0 {
		lines = append(lines, fmt.Sprintf("%d refused, %d set aside to be tried again", b.Refused, b.SetAside))
	}
	for _, r := range b.RefusedTopics {
		lines = append(lines, r.Topic+" steps aside: "+r.Reason)
	}
	return lines
}
