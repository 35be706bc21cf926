package operating

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// NewDisconnectCommand returns "attesa disconnect".
func NewDisconnectCommand() *cobra.Command {
	var (
		request    client.DisconnectRequest
		connection connect.Flags
	)
	cmd := &cobra.Command{
		Use:   "disconnect ID [flags]",
		Short: "End a client's connection, or delete its session",
		Long: `End the connection of the MQTT client ID, which 'attesa clients' shows. It may
connect again. An admin may end anyone's. Finding none is no error.`,
		Example: `  attesa disconnect plug7
  attesa disconnect old-historian --forget   # and delete what is queued for it`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 || args[0] == "" {
				return exit.UsageError("give one client ID, as in: attesa disconnect plug7")
			}
			if err := input.RefuseEmpty(cmd.Flags(), "user"); err != nil {
				return err
			}
			if err := input.CheckText(args[0], request.User); err != nil {
				return err
			}
			request.ClientID = args[0]
			return connection.WithClient(cmd.Context(), func(c *client.Client) error {
				return disconnect(cmd, c, request)
			})
		},
	}
	cmd.Flags().StringVar(&request.User, "user", "",
		"for an admin: the `NAME` of the client's user, if several have that ID")
	cmd.Flags().BoolVar(&request.Forget, "forget", false, "also delete its session: its subscriptions, queue and waits")
	connection.Register(cmd.Flags())
	return cmd
}

func disconnect(cmd *cobra.Command, c *client.Client, request client.DisconnectRequest) error {
	done, err := c.Disconnect(cmd.Context(), request)
	if err != nil {
		return err
	}
	switch {
	case done.Disconnected || done.Forgotten:
	case request.Forget:
		terminal.Note(cmd.ErrOrStderr(), "no session that you may see has the id %q", request.ClientID)
	default:
		terminal.Note(cmd.ErrOrStderr(),
			"no client that you may see is connected as %q; --forget deletes a session that is away", request.ClientID)
	}
	text := fmt.Sprint("disconnected ", oneIf(done.Disconnected))
	if request.Forget {
		text += fmt.Sprint(", forgot ", oneIf(done.Forgotten))
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), text)
	return err
}

// oneIf counts what is there or not.
func oneIf(found bool) int {
	if found {
		return 1
	}
	return 0
}
