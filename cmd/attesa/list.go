package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

type listFlags struct {
	connectionFlags
	json  bool
	limit uint
}

func newListCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "list [FILTER...] [flags]",
		Short: "Show the pending waits",
		Long: `Show your pending waits or, for an admin, everyone's. With a FILTER, show only
those that wait for some class which it matches.`,
		Example: `  attesa list
  attesa list plant.line1
  attesa list --json | jq -r 'select(.age > 3600) | .id'`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, filters []string) error {
			for _, filter := range filters {
				if _, err := class.ParseFilter(filter); err != nil {
					return usageError("%w", err)
				}
			}
			return f.withClient(cmd.Context(), func(c *client.Client) error { return f.list(cmd, c, filters) })
		},
	}
	cmd.Flags().BoolVar(&f.json, "json", false, "print each wait as a line of JSON")
	cmd.Flags().UintVar(&f.limit, "limit", 0, "stop after `N` waits")
	f.register(cmd.Flags())
	return cmd
}

// list prints each page as it comes, so a million waits need no more memory than a few.
func (f *listFlags) list(cmd *cobra.Command, c *client.Client, filters []string) error {
	request := client.ListRequest{Filters: filters, Limit: wire.MaxPageLength}
	table, shown := waitTable{out: cmd.OutOrStdout()}, 0
	for more := true; more; {
		if f.limit > 0 {
			request.Limit = int(min(f.limit-uint(shown), wire.MaxPageLength))
		}
		page, err := readAnswer[wire.Listing](c.List(cmd.Context(), request))
		if err == nil && f.json {
			err = printJSON(cmd.OutOrStdout(), page.Waits...)
		} else if err == nil {
			err = table.print(page.Waits)
		}
		if err != nil {
			return err
		}
		shown += len(page.Waits)
		if request.Cursor, more = page.Next, page.Next != ""; more && f.limit > 0 && uint(shown) >= f.limit {
			note(cmd.ErrOrStderr(), "stopped at --limit %d; there may be more", f.limit)
			return nil
		}
	}
	switch {
	case shown > 0 || f.json:
	case len(filters) > 0:
		note(cmd.ErrOrStderr(), "no pending wait concerns that filter")
	default:
		note(cmd.ErrOrStderr(), "no wait is pending")
	}
	return nil
}

// readAnswer reads what a list or explain request returned.
func readAnswer[Answer any](text json.RawMessage, err error) (Answer, error) {
	var answer Answer
	if err != nil {
		return answer, err
	}
	if gjson.GetBytes(text, "truncated").Bool() {
		return answer, errors.New("the answer does not fit into one packet; raise the service's limits.max_packet_size")
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return answer, fmt.Errorf("the waiter's answer is unreadable: %w", err)
	}
	return answer, nil
}

// printJSON writes a line for each value.
func printJSON[T any](out io.Writer, values ...T) error {
	var lines []byte
	for _, value := range values {
		lines = append(append(lines, wire.JSON(value)...), '\n')
	}
	return printer{stdout: out}.write(string(lines))
}
