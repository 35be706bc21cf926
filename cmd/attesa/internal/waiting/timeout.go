package waiting

import (
	"fmt"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/notation"
	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/wire"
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
	if j.failureBound && slices.ContainsFunc(reply.Causes, j.isFailedTestOfFailure) {
		text += "\n  --where applies to --fail-on too; for a test of success alone, use --ok-where"
	}
	return fmt.Errorf("%w%s", client.ErrTimeout, text)
}

// isFailedTestOfFailure reports whether a message matched a failure's filter, but not its tests.
func (j *waitJob) isFailedTestOfFailure(c client.Cause) bool {
	return c.Kind == string(wire.FailedTest) && slices.ContainsFunc(c.Conditions, func(i int) bool {
		return i >= 0 && i < len(j.terms.Conditions) && j.terms.Conditions[i].Failure
	})
}
