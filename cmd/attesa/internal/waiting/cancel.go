package waiting

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/input"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// NewCancelCommand returns "attesa cancel".
func NewCancelCommand() *cobra.Command {
	var (
		id, replyTo string
		session     string
		queue       string
		connection  connect.Flags
	)
	cmd := &cobra.Command{
		Use:   "cancel (--id ID | --reply-to TOPIC [--id ID] | --queue NAME) [flags]",
		Short: "Cancel a wait, clear a durable wait's outcome, or end a queue",
		Long: `Cancel waits, and print how many. Finding none is no error.

--id alone names your durable or HTTP wait, and also clears its stored outcome.
Any other wait is named by its reply topic, which 'attesa list' shows; without
--id, all there that are not durable end. An admin may cancel anyone's.

A * at the end of ID stands for any text; \* is a star.`,
		Example: `  attesa cancel --id order-42
  attesa cancel --id 'rollout-7-*'
  attesa cancel --queue labels
  attesa cancel --reply-to attesa/reply/gw1 --id job-7
  attesa cancel --reply-to attesa/reply/gw1`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := input.RefuseEmpty(cmd.Flags(), "id", "reply-to", "session", "queue"); err != nil {
				return err
			}
			if len(args) > 0 || (id == "" && replyTo == "") == (session == "" && queue == "") {
				return exit.UsageError("name the wait with --id or --reply-to, or else with --session or --queue, " +
					"as in: attesa cancel --id order-42")
			}
			if err := input.CheckText(id, replyTo, session, queue); err != nil {
				return err
			}
			return connection.WithClient(cmd.Context(), func(c *client.Client) error {
				switch {
				case session != "":
					return endByName(cmd, c.EndSession, session)
				case queue != "":
					return endByName(cmd, c.EndQueue, queue)
				}
				n, err := cancelByID(cmd.Context(), c, replyTo, id)
				if err != nil {
					return err
				}
				if n == 0 && replyTo == "" {
					terminal.Note(cmd.ErrOrStderr(), "no durable or HTTP wait has the id %q; "+
						"any other needs its --reply-to, which 'attesa list' shows", id)
				}
				_, err = fmt.Fprintln(cmd.OutOrStdout(), "cancelled", n)
				return err
			})
		},
	}
	cmd.Flags().StringVar(&id, "id", "", "the wait's `ID`")
	cmd.Flags().StringVar(&replyTo, "reply-to", "", "the wait's reply `TOPIC`")
	cmd.Flags().StringVar(&session, "session", "",
		"end the follow of `NAME`, and delete the matches that it has queued")
	cmd.Flags().StringVar(&queue, "queue", "", "end the queue `NAME`, and drop its jobs")
	cmd.MarkFlagsMutuallyExclusive("session", "queue")
	connection.Register(cmd.Flags())
	return cmd
}

func endByName(cmd *cobra.Command, end func(context.Context, string) (bool, error), name string) error {
	cancelled, err := end(cmd.Context(), name)
	if err != nil {
		return err
	}
	n := 0
	if cancelled {
		n = 1
	}
	_, err = fmt.Fprintln(cmd.OutOrStdout(), "cancelled", n)
	return err
}

func cancelByID(ctx context.Context, c *client.Client, replyTo, id string) (cancelled int, err error) {
	if literal, ok := strings.CutSuffix(id, `\*`); ok {
		return c.Cancel(ctx, replyTo, literal+"*")
	}
	if prefix, ok := strings.CutSuffix(id, "*"); ok {
		return c.CancelPrefix(ctx, replyTo, prefix)
	}
	return c.Cancel(ctx, replyTo, id)
}
