package operating

// This file shows one client, and the refusals.

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

func (f *clientsFlags) listRefusals(cmd *cobra.Command, c *client.Client) error {
	t := terminal.Table{Out: cmd.OutOrStdout()}
	shown, err := f.pages.each(cmd, func(cursor string, limit int) (int, string, error) {
		page, err := f.page(cmd, c, cursor, limit)
		if err == nil && f.pages.json {
			err = printJSON(t.Out, page.Refusals...)
		} else if err == nil {
			err = t.Print(refusalHeading, refusalRows(page.Refusals))
		}
		return len(page.Refusals), page.Next, err
	})
	if err == nil && shown == 0 && !f.pages.json {
		terminal.Note(cmd.ErrOrStderr(), "nothing that you may see has been refused; only an admin sees refused logins")
	}
	return err
}

var refusalHeading = []string{"USER", "ID", "ADDRESS", "AGO", "COUNT", "REFUSED", "REASON"}

func refusalRows(refusals []wire.Refusal) []terminal.Row {
	var rows []terminal.Row
	for _, r := range refusals {
		rows = append(rows, terminal.Row{Cells: []string{
			r.User, r.ClientID, r.Address, terminal.Roughly(time.Since(r.At)),
			strconv.FormatUint(r.Count, 10), r.Kind, r.Reason,
		}})
	}
	return rows
}

// A clientReport is all that is known of one client id of one user.
type clientReport struct {
	wire.Client
	Refusals []wire.Refusal `json:"refusals,omitempty"`
}

func (f *clientsFlags) showClient(cmd *cobra.Command, c *client.Client) error {
	var whole wire.Roster
	_, err := f.pages.each(cmd, func(cursor string, limit int) (int, string, error) {
		page, err := f.page(cmd, c, cursor, limit)
		whole.Clients = slices.Concat(whole.Clients, page.Clients, page.Departed)
		whole.Refusals = append(whole.Refusals, page.Refusals...)
		return len(page.Clients), page.Next, err
	})
	reports := reportsOf(whole)
	switch {
	case err != nil:
		return err
	case f.pages.json:
		return printJSON(cmd.OutOrStdout(), reports...)
	case reports == nil:
		terminal.Note(cmd.ErrOrStderr(), "no client that you may see has the id %q, or had it lately",
			f.request.ClientID)
	}
	var texts []string
	for _, r := range reports {
		texts = append(texts, r.String())
	}
	_, err = io.WriteString(cmd.OutOrStdout(), strings.Join(texts, "\n"))
	return err
}

// reportsOf gives each client its refusals. One that was never let in has only those.
func reportsOf(roster wire.Roster) (reports []*clientReport) {
	byUser := map[string]*clientReport{}
	add := func(c wire.Client) {
		byUser[c.User] = &clientReport{Client: c}
		reports = append(reports, byUser[c.User])
	}
	for _, c := range roster.Clients {
		add(c)
	}
	for _, r := range roster.Refusals {
		if byUser[r.User] == nil {
			add(wire.Client{ID: r.ClientID, User: r.User, Since: r.At, Ended: true})
		}
		byUser[r.User].Refusals = append(byUser[r.User].Refusals, r)
	}
	return reports
}

func (r *clientReport) String() string {
	var out strings.Builder
	field := func(name string, lines ...string) {
		for _, line := range lines {
			fmt.Fprintf(&out, "%-8s %s\n", name, terminal.OneLine(line))
			name = ""
		}
	}
	field("client", r.ID)
	if r.User != "" {
		field("user", r.User)
	}
	field("state", r.state())
	if !r.Ended {
		field("counts", fmt.Sprintf("%d published, %d refused, %d queued, %d dropped, %d waits",
			r.Published, r.Refused, r.Queued, r.Dropped, r.Waits))
	}
	if left := r.Left; left != nil {
		field("left", fmt.Sprintf("%s, from %s: %s", ago(left.At), left.Address, left.Reason))
	}
	field("filters", r.filters()...)
	field("topics", r.topics()...)
	field("refused", r.refusals()...)
	return out.String()
}

func ago(t time.Time) string { return terminal.Roughly(time.Since(t)) + " ago" }

func (r *clientReport) state() string {
	since := terminal.Roughly(time.Since(r.Since))
	switch {
	case r.Connected:
		return fmt.Sprintf("connected %s, from %s, with MQTT %s", since, r.Address, r.Protocol)
	case r.Ended:
		return "it has no session"
	}
	return "away " + since
}

func (r *clientReport) filters() []string {
	if more := r.Subscriptions - len(r.Filters); more > 0 {
		return append(r.Filters, fmt.Sprintf("and %d more", more))
	}
	return r.Filters
}

func (r *clientReport) topics() (lines []string) {
	for _, t := range r.Topics {
		age := cmp.Or(t.Age, new(wire.Seconds))
		lines = append(lines, fmt.Sprintf("%s, %s ago: %s", t.Topic, terminal.Roughly(age.Duration()), spellPayload(t)))
	}
	return lines
}

func (r *clientReport) refusals() (lines []string) {
	for _, refusal := range r.Refusals {
		when := ago(refusal.At)
		if refusal.Count > 1 {
			when = fmt.Sprintf("%d times, last %s", refusal.Count, when)
		}
		if refusal.Address != "" {
			when += ", from " + refusal.Address
		}
		lines = append(lines, fmt.Sprintf("%s, %s: %s", refusal.Kind, when, refusal.Reason))
	}
	return lines
}
