package reason

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/duration"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// MostNamed bounds the conditions, and the filters, that one reason speaks of.
const MostNamed = 3

// Withheld takes the place of a reason that its user may no longer read.
const Withheld = "the reason is left out, since it may quote a message that the user may no longer receive"

// String spells the cause for people. It is empty for [None].
func (c Cause) String() string {
	switch {
	case c.Kind == None:
		return ""
	case c.Kind >= NeedsParties:
		return c.effect()
	case c.Kind.isProgress():
		return c.progress()
	case c.And != nil:
		return c.obstacle() + ", and " + c.And.String()
	default:
		return c.obstacle()
	}
}

func (c *Cause) obstacle() string {
	switch c.Kind {
	case Unheard:
		if c.Gap {
			return "no message matched " + c.filters() + " since the service last could have missed one"
		}
		return "no message matched " + c.filters()
	case Unmet:
		return "no message has met " + c.filters()
	case NotReceivable:
		return "no message that you may receive has met " + c.filters()
	case FailedTest:
		return c.Message.String() + ": " + c.Failure
	case TooLarge:
		return fmt.Sprintf("%s: the last message, of %d bytes, was too large to keep for a reason", c.Message, c.Count)
	case OutOfTurn:
		return c.Message.String() + " came before its turn"
	case NoChange:
		return fmt.Sprintf("%s has %s", c.Message, c.Where)
	case Uncounted:
		return c.Message.String() + " came, but did not count"
	case Likewise:
		return fmt.Sprintf("and likewise %d more", c.Count)
	}
	return c.missed()
}

func (c *Cause) progress() string {
	switch c.Kind {
	case MatchedSoFar:
		return fmt.Sprintf("%d matched so far", c.Count)
	case Arrived:
		return fmt.Sprintf("%d of %d parties had arrived", c.Count, c.Of)
	case SlotsHeld, NoJob, JobsStored, HoldsPaused, StoringHold:
		return c.ofHolds()
	case ClockStands:
		return "its clock stands while messages could be missed"
	case NothingHeard:
		return "nothing has been heard " + c.span()
	case ClockRuns:
		return "its clock has run " + c.span()
	case Holding:
		return fmt.Sprintf("%s: %s %s", c.Message, c.Where.Held(), c.span())
	case Silent:
		if c.Count > 1 {
			return fmt.Sprintf("%s has been silent %s, the longest of %d", c.Message, c.span(), c.Count)
		}
		return fmt.Sprintf("%s has been silent %s", c.Message, c.span())
	case AwaitsFrom:
		return fmt.Sprintf("no message has had %s yet", c.From)
	case AwaitsWhere:
		return fmt.Sprintf("it has seen %s, and waits for %s", c.From, c.Where)
	}
	return ""
}

func (c *Cause) effect() string {
	switch c.Kind {
	case NeedsParties:
		return "a barrier is released by its parties, never by a message"
	case StartsClock:
		return "it starts the clock of " + duration.Format(c.Length)
	case KeepsClock:
		return "it keeps the clock running"
	case KeepsHolding:
		return "the condition goes on holding"
	case PassesFrom:
		return "it passes from, so a later message that passes where counts"
	case RestartsSilence:
		return "the silence of " + duration.Format(c.Length) + " starts again"
	case SetsBack:
		return "that sets this class back to the start"
	case AlreadyMet:
		return "this condition has been met already"
	case NeedsTurn:
		return fmt.Sprintf("it counts only after condition %s has been met", c.Name)
	case NeedsFrom:
		return "it counts only after a message of its class has had " + c.From.String()
	case AlreadyReported:
		return "this episode has been reported, so its class must first fail where"
	case WouldFail:
		return c.Failure
	case More:
		return fmt.Sprintf("and %d more", c.Count)
	}
	return c.miss()
}

func (c *Cause) miss() string {
	switch c.Kind {
	case NoClass:
		if c.And != nil {
			return "no class matches " + c.filters() + ": " + c.And.String()
		}
		return "no class matches " + c.filters()
	case Hidden:
		return fmt.Sprintf("user %s may not receive %s", c.Name, c.Message)
	case Separator:
		return fmt.Sprintf("the topic %q is not %q; only single slashes divide a topic into segments", c.Got, c.Wanted)
	case OtherSegment:
		if strings.EqualFold(c.Got, c.Wanted) {
			return fmt.Sprintf("%q is not %q; letter case matters", c.Got, c.Wanted)
		}
		return fmt.Sprintf("%q is not %q", c.Got, c.Wanted)
	case ExactFilter:
		return fmt.Sprintf("%s matches nothing below itself; %[1]s/# would", c.filters())
	case ShortClass:
		return fmt.Sprintf("%s has fewer segments than %s", c.Message, c.filters())
	}
	return ""
}

// String spells the class as its sender did.
func (m Message) String() string {
	name := m.Class.String()
	if m.Plain {
		name = m.Class.Topic()
	}
	if m.Retained {
		name += " (retained)"
	}
	return name
}

func (c *Cause) span() string {
	precision := time.Second
	if c.Length < 10*time.Second {
		precision = 10 * time.Millisecond
	}
	return "for " + duration.Format(min(c.Elapsed, c.Length).Truncate(precision)) + " of " + duration.Format(c.Length)
}

func (c *Cause) filters() string {
	var conditions []string
	for _, filters := range c.Filters {
		conditions = append(conditions, spell(filters))
	}
	return joinFew(slices.Compact(conditions), " or ")
}

func spell(filters []class.Filter) string {
	var each []string
	for _, f := range filters {
		each = append(each, f.String())
	}
	return joinFew(each, " with ")
}

func joinFew(words []string, between string) string {
	if more := len(words) - MostNamed; more > 0 {
		words = append(words[:MostNamed], fmt.Sprintf("%d more", more))
	}
	return strings.Join(words, between)
}
