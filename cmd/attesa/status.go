package main

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

func newStatusCommand() *cobra.Command {
	var (
		asJSON     bool
		connection connectionFlags
	)
	cmd := &cobra.Command{
		Use:   "status [flags]",
		Short: "Check that the waiter answers",
		Long: `Send the waiter a request, and print its state. The exit status is 0 if it is
well, and 3 if there is no broker, no waiter, or data_dir cannot be written.`,
		Example: `  attesa status
  attesa status --connect-timeout 30s && ./start-the-line`,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return connection.withClient(cmd.Context(), func(c *client.Client) error {
				return printStatus(cmd.Context(), c, cmd.OutOrStdout(), asJSON)
			})
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the state as JSON")
	connection.register(cmd.Flags())
	return cmd
}

func printStatus(ctx context.Context, c *client.Client, out io.Writer, asJSON bool) error {
	page, err := readAnswer[wire.Listing](c.List(ctx, client.ListRequest{Limit: 1}))
	if err != nil {
		return err
	}
	service := page.Service
	if asJSON {
		err = printJSON(out, service)
	} else {
		_, err = io.WriteString(out, harmless(spellService(service)))
	}
	switch {
	case !service.Ready:
		return errors.New("the waiter is stopping, or has lost its broker")
	case service.Store == wire.StoreFailing:
		return errors.New("data_dir cannot be written, so durable waits are refused; the service's log says why")
	}
	return err
}

func spellService(s wire.Service) string {
	state := wire.Online
	if !s.Ready {
		state = wire.Offline
	}
	text := fmt.Sprintf("status   %s\nmode     %s\nstore    %s\n", state, s.Mode, s.Store)
	if s.Pending != nil {
		text += fmt.Sprintf("pending  %d\n", *s.Pending)
	}
	return text
}
