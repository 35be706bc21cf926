package waiting

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

// timedOut says what did not come and, on a line of its own, why.
func (j *waitJob) timedOut(reply client.Reply) error {
	text := " waiting for " + notation.SpellTerms(&j.terms.Terms)
	if len(reply.Missing) > 0 {
		text = "; still missing: " + strings.Join(reply.Missing, ", ")
	}
	if reply.Reason != "" {
		text += "\n  " + terminal.OneLine(reply.Reason)
	}
	if j.failureBound && j.namesFailure(reply.Reason) {
		text += "\n  --where applies to --fail-on too; for a test of success alone, use --ok-where"
	}
	return fmt.Errorf("%w%s", client.ErrTimeout, text)
}

// namesFailure reports whether a reason tells of a message that a failure's filter matched.
func (j *waitJob) namesFailure(reason string) bool {
	for part := range strings.SplitSeq(reason, "; ") {
		name, _, named := strings.Cut(part, ": ")
		subject, err := class.ParseFilter(strings.TrimSuffix(name, " (retained)")) // a topic or a class
		if named && err == nil && slices.ContainsFunc(j.terms.Conditions, func(c wire.Condition) bool {
			return slices.Contains(j.failures, c.Name) && c.Filters[0].Overlaps(subject)
		}) {
			return true
		}
	}
	return false
}
