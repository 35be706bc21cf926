package operating

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

type clientsFlags struct {
	connect.Flags
	pages   pageFlags
	request client.ClientsRequest
}

// NewClientsCommand returns "attesa clients".
func NewClientsCommand() *cobra.Command {
	var f clientsFlags
	cmd := &cobra.Command{
		Use:   "clients [ID] [flags]",
		Short: "Show who is connected, who is away, and who is refused",
		Long: `Show your MQTT sessions on the embedded broker or, for an admin, everyone's.
This command's own connection is among them. With an ID, show that client's
filters, latest topics and refusals, and why it last left.`,
		Example: `  attesa clients
  attesa clients plug7
  attesa clients --refused
  attesa clients --offline --queued
  attesa clients --json | jq -r 'select(.dropped > 0) | .client_id'`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := f.check(cmd, args); err != nil {
				return err
			}
			show := f.listSessions
			if len(args) == 1 {
				f.request.ClientID, show = args[0], f.showClient
			}
			if f.request.Refused {
				show = f.listRefusals
			}
			return f.WithClient(cmd.Context(), func(c *client.Client) error { return show(cmd, c) })
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&f.request.Refused, "refused", false, "show the latest refused logins, publishes and subscriptions")
	flags.BoolVar(&f.request.Offline, "offline", false, "show only the sessions that are away")
	flags.BoolVar(&f.request.Queued, "queued", false, "show only the sessions that have messages queued")
	flags.StringVar(&f.request.User, "user", "", "for an admin: show only those of the user `NAME`")
	f.pages.register(flags, "row")
	f.Register(flags)
	return cmd
}

func (f *clientsFlags) check(cmd *cobra.Command, args []string) error {
	switch {
	case len(args) > 1 || len(args) == 1 && args[0] == "":
		return exit.UsageError("give at most one client ID, as in: attesa clients plug7")
	case (f.request.Offline || f.request.Queued) && (f.request.Refused || len(args) > 0):
		return exit.UsageError("--offline and --queued choose from the list; leave out the ID and --refused")
	}
	if err := input.RefuseEmpty(cmd.Flags(), "user"); err != nil {
		return err
	}
	return input.CheckText(append(args, f.request.User)...)
}

func (f *clientsFlags) page(cmd *cobra.Command, c *client.Client, cursor string, limit int) (wire.Roster, error) {
	request := f.request
	request.Cursor, request.Limit = cursor, limit
	return readAnswer[wire.Roster](c.Clients(cmd.Context(), request))
}

func (f *clientsFlags) listSessions(cmd *cobra.Command, c *client.Client) error {
	t := terminal.Table{Out: cmd.OutOrStdout()}
	shown, err := f.pages.each(cmd, func(cursor string, limit int) (int, string, error) {
		page, err := f.page(cmd, c, cursor, limit)
		if err == nil && f.pages.json {
			err = printJSON(t.Out, page.Clients...)
		} else if err == nil {
			err = t.Print(clientHeading, clientRows(page.Clients))
		}
		return len(page.Clients), page.Next, err
	})
	if err == nil && shown == 0 && !f.pages.json {
		terminal.Note(cmd.ErrOrStderr(), "there is no such session that you may see")
	}
	return err
}

var clientHeading = []string{
	"USER", "ID", "ADDRESS", "MQTT", "STATE", "SUBSCRIPTIONS", "QUEUED", "DROPPED", "WAITS", "PUBLISHED", "REFUSED",
}

func clientRows(clients []wire.Client) []terminal.Row {
	var rows []terminal.Row
	for _, c := range clients {
		state := "away "
		if c.Connected {
			state = "connected "
		}
		rows = append(rows, terminal.Row{Cells: []string{
			c.User, c.ID, c.Address, c.Protocol, state + terminal.Roughly(time.Since(c.Since)),
			strconv.Itoa(c.Subscriptions), strconv.Itoa(c.Queued),
			strconv.FormatInt(c.Dropped, 10), strconv.Itoa(c.Waits),
			strconv.FormatInt(c.Published, 10), strconv.FormatInt(c.Refused, 10),
		}})
	}
	return rows
}
