package operating

import (
	"encoding/base64"
	"fmt"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

type topicsFlags struct {
	connect.Flags
	pages pageFlags
}

// NewTopicsCommand returns "attesa topics".
func NewTopicsCommand() *cobra.Command {
	var f topicsFlags
	cmd := &cobra.Command{
		Use:   "topics [FILTER...] [flags]",
		Short: "Show what devices send: each topic with its latest payload",
		Long: `Show the topics that the service has heard since it started, and the retained
ones, as far as you may receive them. With FILTERs, show those that match any.`,
		Example: `  attesa topics
  attesa topics zigbee2mqtt 'tele/+/SENSOR'
  attesa topics --json | jq -r 'select(.age > 3600) | .topic'`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, filters []string) error {
			for _, filter := range filters {
				if _, err := class.ParseFilter(filter); err != nil {
					return exit.UsageError("%w", err)
				}
			}
			notation.WarnOfFilterSlips(cmd.ErrOrStderr(), filters)
			return f.WithClient(cmd.Context(), func(c *client.Client) error { return f.list(cmd, c, filters) })
		},
	}
	f.pages.register(cmd.Flags(), "topic")
	f.Register(cmd.Flags())
	return cmd
}

func (f *topicsFlags) list(cmd *cobra.Command, c *client.Client, filters []string) error {
	t := terminal.Table{Out: cmd.OutOrStdout()}
	shown, err := f.pages.each(cmd, func(cursor string, limit int) (int, string, error) {
		request := client.TopicsRequest{Filters: filters, Cursor: cursor, Limit: limit}
		page, err := readAnswer[wire.TopicList](c.Topics(cmd.Context(), request))
		if err == nil && f.pages.json {
			err = printJSON(t.Out, page.Topics...)
		} else if err == nil {
			err = t.Print([]string{"USER", "TOPIC", "AGE", "COUNT", "RETAINED", "CLIENT", "PAYLOAD"},
				topicRows(page.Topics))
		}
		return len(page.Topics), page.Next, err
	})
	switch {
	case err != nil || f.pages.json || shown > 0:
	case len(filters) > 0:
		terminal.Note(cmd.ErrOrStderr(), "no topic that you may receive matches; 'attesa topics' alone shows all")
	default:
		terminal.Note(cmd.ErrOrStderr(), "no topic that you may receive has been heard, or is retained")
	}
	return err
}

func topicRows(topics []wire.Topic) []terminal.Row {
	var rows []terminal.Row
	for _, t := range topics {
		var age, retained string
		if t.Age != nil {
			age = terminal.Roughly(t.Age.Duration())
		}
		if t.Retained {
			retained = "yes"
		}
		rows = append(rows, terminal.Row{Cells: []string{
			t.User, t.Topic, age, strconv.FormatUint(t.Count, 10), retained, t.ClientID, spellPayload(t),
		}})
	}
	return rows
}

func spellPayload(t wire.Topic) string {
	const mostBytes = 24
	switch {
	case t.Size == 0:
		return "(empty)"
	case t.Encoding != "":
		start, _ := base64.StdEncoding.DecodeString(t.Payload) // what cannot be read is not shown
		if t.Size > mostBytes {
			return fmt.Sprintf("% x… (%d bytes)", start[:min(len(start), mostBytes)], t.Size)
		}
		return fmt.Sprintf("% x (%d bytes)", start, t.Size)
	case t.Cut:
		return fmt.Sprintf("%s… (%d bytes)", t.Payload, t.Size)
	}
	return t.Payload
}
