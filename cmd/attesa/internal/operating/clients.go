package operating

import (
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// NewClientsCommand returns "attesa clients".
func NewClientsCommand() *cobra.Command {
	var (
		pages      pageFlags
		connection connect.Flags
	)
	cmd := &cobra.Command{
		Use:   "clients [flags]",
		Short: "Show who is connected, and the sessions that are away",
		Long: `Show your MQTT sessions on the embedded broker or, for an admin, everyone's.
This command's own connection is among them.`,
		Example: `  attesa clients
  attesa clients --json | jq -r 'select(.dropped > 0) | .client_id'`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return connection.WithClient(cmd.Context(), func(c *client.Client) error {
				return listClients(cmd, c, pages)
			})
		},
	}
	pages.register(cmd.Flags(), "session")
	connection.Register(cmd.Flags())
	return cmd
}

func listClients(cmd *cobra.Command, c *client.Client, pages pageFlags) error {
	t := terminal.Table{Out: cmd.OutOrStdout()}
	_, err := pages.each(cmd, func(cursor string, limit int) (int, string, error) {
		request := client.ClientsRequest{Cursor: cursor, Limit: limit}
		page, err := readAnswer[wire.Roster](c.Clients(cmd.Context(), request))
		if err == nil && pages.json {
			err = printJSON(t.Out, page.Clients...)
		} else if err == nil {
			err = t.Print(clientHeading, clientRows(page.Clients))
		}
		return len(page.Clients), page.Next, err
	})
	return err
}

var clientHeading = []string{"USER", "ID", "ADDRESS", "MQTT", "STATE", "SUBSCRIPTIONS", "QUEUED", "DROPPED", "WAITS"}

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
		}})
	}
	return rows
}
