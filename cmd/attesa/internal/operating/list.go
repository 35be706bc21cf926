package operating

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

type listFlags struct {
	connect.Flags
	pages pageFlags
}

// NewListCommand returns "attesa list".
func NewListCommand() *cobra.Command {
	var f listFlags
	cmd := &cobra.Command{
		Use:   "list [FILTER...] [flags]",
		Short: "Show the pending waits",
		Long: `Show your pending waits or, for an admin, everyone's, each with why it has not
ended. Durable waits that have ended are shown until they are collected. Queues
are listed too, and then who holds which lock or job. With a FILTER, show only
those that wait for some class which it matches.`,
		Example: `  attesa list
  attesa list plant.line1
  attesa list --json | jq -r 'select(.age > 3600) | .id'`,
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
	f.pages.register(cmd.Flags(), "wait")
	f.Register(cmd.Flags())
	return cmd
}

func (f *listFlags) list(cmd *cobra.Command, c *client.Client, filters []string) error {
	t, unheard := terminal.Table{Out: cmd.OutOrStdout()}, 0
	holds := terminal.Table{Out: t.Out}
	shown, err := f.pages.each(cmd, func(cursor string, limit int) (int, string, error) {
		request := client.ListRequest{Filters: filters, Cursor: cursor, Limit: limit, Causes: !f.pages.json}
		page, err := readAnswer[wire.Listing](c.List(cmd.Context(), request))
		waits := slices.Concat(page.Waits, page.Outcomes)
		for _, w := range page.Waits {
			if hasHeardNothing(w) {
				unheard++
			}
		}
		if err == nil && f.pages.json {
			err = cmp.Or(printJSON(t.Out, waits...), printJSON(t.Out, page.Holds...))
		} else if err == nil && len(waits) > 0 {
			err = t.Print([]string{"USER", "ID", "AGE", "LEFT", "WAITS FOR", "REPLY TO"}, waitRows(waits))
		}
		if err == nil && !f.pages.json && len(page.Holds) > 0 {
			err = holds.Print([]string{"USER", "ID", "FENCE", "LEASE LEFT", "HOLDS"}, holdRows(page.Holds))
		}
		return len(waits) + len(page.Holds), page.Next, err
	})
	switch {
	case err != nil || f.pages.json:
	case unheard > 0:
		terminal.Note(cmd.ErrOrStderr(), "no message has matched the filters of %d of these; "+
			"see what does come with: attesa topics", unheard)
	case shown > 0:
	case len(filters) > 0:
		terminal.Note(cmd.ErrOrStderr(), "no pending wait concerns that filter")
	default:
		terminal.Note(cmd.ErrOrStderr(), "no wait is pending")
	}
	return err
}

func waitRows(waits []wire.Pending) []terminal.Row {
	var rows []terminal.Row
	for _, w := range waits {
		age, left := terminal.Roughly(w.Age.Duration()), ""
		if w.Left != nil {
			left = terminal.Roughly(w.Left.Duration())
		}
		rows = append(rows, terminal.Row{
			Cells:   []string{w.User, w.ID, age, left, notation.SpellPending(w), w.ReplyTo},
			Remarks: remarksOn(w),
		})
	}
	return rows
}

func holdRows(holds []wire.Held) []terminal.Row {
	var rows []terminal.Row
	for _, h := range holds {
		fence := ""
		if h.Fence != 0 {
			fence = h.Fence.String()
		}
		left := terminal.Roughly(h.Left.Duration())
		rows = append(rows, terminal.Row{Cells: []string{h.User, h.ID, fence, left, notation.SpellHeld(h)}})
	}
	return rows
}

// hasHeardNothing is so of most waits, whose reason would only repeat their filters.
// A reason speaks only of conditions that are unmet, and whose turn has come.
func hasHeardNothing(w wire.Pending) bool {
	partlyMet := slices.ContainsFunc(w.Conditions, func(c wire.PendingCondition) bool { return c.Met })
	return len(w.Causes) == 1 && w.Causes[0].Kind == wire.Unheard && !partlyMet && !w.InOrder
}

// remarksOn returns a wait's reason, and any progress that the reason leaves out.
func remarksOn(w wire.Pending) []string {
	var remarks []string
	if w.Reason != "" && !hasHeardNothing(w) {
		remarks = append(remarks, w.Reason)
	}
	said := []string{""}
	for i, c := range w.Conditions {
		inReason := func(cause wire.Cause) bool { return cause.Progress && slices.Contains(cause.Conditions, i) }
		if slices.ContainsFunc(w.Causes, inReason) {
			said = append(said, c.Progress)
		}
	}
	for _, c := range w.Conditions {
		if !slices.Contains(said, c.Progress) {
			remarks = append(remarks, c.Progress)
		}
	}
	return remarks
}
