package operating

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/connect"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

type explainFlags struct {
	connect.Flags
	classes []string
	json    bool
}

// NewExplainCommand returns "attesa explain".
func NewExplainCommand() *cobra.Command {
	var f explainFlags
	cmd := &cobra.Command{
		Use:   "explain TOPIC [PAYLOAD] [flags]\n  attesa explain --class CLASS... [VALUE...] [flags]",
		Short: "Show what a message would do, without publishing it",
		Long: `Show the class and value that a publish on TOPIC would have, the waits that it
would match, and the near misses with their reasons. Nothing is published. With
--class, explain the message that 'attesa publish' would send instead.`,
		Example: `  attesa explain zigbee2mqtt/door '{"contact":true}'
  attesa explain --class wkf.order.approved --class site.milan 42 ok`,
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			request, err := f.request(args)
			if err != nil {
				return err
			}
			return f.WithClient(cmd.Context(), func(c *client.Client) error {
				e, err := explain(cmd.Context(), c, request)
				switch {
				case err != nil:
					return err
				case f.json:
					return printJSON(cmd.OutOrStdout(), e)
				case len(f.classes) == 0 && strings.Contains(args[0], ".") && !strings.Contains(args[0], "/"):
					terminal.Note(cmd.ErrOrStderr(), "%q is taken as an MQTT topic of one level; "+
						"for a class, use --class %s", args[0], terminal.ShellWord(args[0]))
				}
				_, err = io.WriteString(cmd.OutOrStdout(), spellExplanation(&e))
				return err
			})
		},
	}
	cmd.Flags().StringArrayVar(&f.classes, "class", nil, "a `CLASS` of the message, in dot notation")
	cmd.Flags().BoolVar(&f.json, "json", false, "print the explanation as JSON")
	f.Register(cmd.Flags())
	return cmd
}

func (f *explainFlags) request(args []string) (r client.ExplainRequest, err error) {
	if len(f.classes) > 0 {
		if text := strings.Join(f.classes, " ") + " " + strings.Join(args, " "); !utf8.ValidString(text) {
			return r, exit.UsageError("classes and values are UTF-8 text; explain other bytes as a TOPIC's PAYLOAD")
		}
		return client.ExplainRequest{Classes: f.classes, Value: args}, nil
	}
	if len(args) == 0 || len(args) > 2 {
		return r, exit.UsageError(`give a TOPIC and at most one PAYLOAD, ` +
			`as in: attesa explain zigbee2mqtt/door '{"contact":true}'`)
	}
	if _, err := class.FromTopic(args[0]); err != nil {
		return r, exit.UsageError("%w", err)
	}
	r.Topic = args[0]
	if len(args) == 2 {
		r.Payload = []byte(args[1])
	}
	return r, nil
}

// explain puts together the pages that a large table takes.
func explain(ctx context.Context, c *client.Client, request client.ExplainRequest) (wire.Explanation, error) {
	whole, err := readAnswer[wire.Explanation](c.Explain(ctx, request))
	for err == nil && whole.Next != "" {
		var page wire.Explanation
		request.Cursor = whole.Next
		page, err = readAnswer[wire.Explanation](c.Explain(ctx, request))
		whole.Continue(&page)
	}
	return whole, err
}

var effects = map[string]string{
	wire.Ends:      "would end",
	wire.Advances:  "would meet one condition",
	wire.Feeds:     "would get it, and go on",
	wire.Queues:    "would get it as a job",
	wire.Postpones: "would count it as heard, and go on waiting for silence",
}

func spellExplanation(e *wire.Explanation) string {
	var out strings.Builder
	line := func(format string, args ...any) {
		out.WriteString(terminal.OneLine(fmt.Sprintf(format, args...)) + "\n")
	}

	var value []string
	_ = json.Unmarshal(e.Value, &value) // an array of strings, always
	for i := range value {
		value[i] = strconv.Quote(value[i])
	}
	line("class  %s", strings.Join(e.Classes, ", "))
	line("%s", strings.TrimSpace(fmt.Sprintf("value  [%s] %s", strings.Join(value, ","), e.Encoding)))
	if e.Unpermitted != nil {
		line("note   you may not publish %s", strings.Join(e.Unpermitted, ", "))
	}
	section := func(heading string, findings []wire.Finding, total int) {
		out.WriteString("\n")
		line("%s", heading)
		for _, f := range findings {
			line("  %s: %s", spellOwner(f.Pending), spellConcerned(f.Pending))
			if f.Effect != "" {
				line("      %s", cmp.Or(effects[f.Effect], f.Effect))
			}
			for _, reason := range f.Reasons {
				line("      %s", reason)
			}
			for _, c := range f.Conditions {
				if c.Progress != "" {
					line("      so far: %s", c.Progress)
				}
			}
		}
		if total > len(findings) {
			line("  and %d more", total-len(findings))
		}
	}
	section(fmt.Sprintf("Pending waits matched: %d of %d", e.Matched, e.Considered), e.Matches, e.Matched)
	if e.Missed > 0 {
		section(fmt.Sprintf("Near misses: %d", e.Missed), e.NearMisses, e.Missed)
	}
	return out.String()
}

func spellOwner(w wire.Pending) string {
	if w.ID != "" && w.User != "" {
		return w.ID + " of " + w.User
	}
	return cmp.Or(w.ID, w.ReplyTo)
}

// spellConcerned spells the one condition of a finding.
func spellConcerned(w wire.Pending) string {
	if len(w.Conditions) == 0 {
		return "barrier " + w.Barrier
	}
	return notation.SpellCondition(w.Conditions[0])
}
