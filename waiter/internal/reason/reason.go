// Package reason says why a wait has not ended, and what a message would do to it.
//
// Packages match and table find a [Cause]: a kind and its facts. It becomes English
// in this package alone, and nothing reads that English. A program that must tell
// causes apart asks for [wire.Cause].
package reason

import (
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Kind says which facts a [Cause] has. The zero Kind has nothing to say.
type Kind uint8

// Why a wait has not ended. The comments name the facts.
const (
	None Kind = iota

	Unheard       // Filters, of each such condition; Gap
	Unmet         // Filters: a message may have come, but is not known
	NotReceivable // Filters
	FailedTest    // Message, Failure
	TooLarge      // Message; Count of its bytes
	OutOfTurn     // Message
	NoChange      // Message, Where: it passes, but nothing has passed from
	Uncounted     // Message
	Likewise      // Count of further conditions

	// No message has matched, but the service knows more. Each has Message and
	// Filters, and in Elapsed how long before the wait was armed it happened.

	CameBefore
	CameBeforeAndRetained
	IsRetained
	CameInOtherCase
	CameWithDots // Wanted, the topic that was meant
	PublishRefused

	MatchedSoFar // Count
	Arrived      // Count, Of
	ClockStands
	NothingHeard // Elapsed, Length
	ClockRuns    // Elapsed, Length
	Holding      // Message, Where, Elapsed, Length
	Silent       // Message, Elapsed, Length; Count of silent classes
	SlotsHeld    // Count, Of
	NoJob        // Count of the jobs that are held; Of those that wait for another attempt
	JobsStored   // Count of those that are held, Of all
	HoldsPaused  // Length that is left
	StoringHold
	AwaitsFrom  // From
	AwaitsWhere // From, Where

	// What a message would do, or why it would do nothing.

	NeedsParties
	StartsClock // Length
	KeepsClock
	KeepsHolding
	PassesFrom
	RestartsSilence // Length
	SetsBack
	AlreadyMet
	NeedsTurn // Name, of the condition whose turn it is
	NeedsFrom // From
	AlreadyReported
	WouldFail    // Failure
	More         // Count
	NoClass      // Filters; And, if one comes near
	Hidden       // Name, of the user; Message
	Separator    // Got, Wanted: topics
	OtherSegment // Got, Wanted
	ExactFilter  // Filters
	ShortClass   // Message, Filters
)

// A Message names one that a cause is about.
type Message struct {
	Class    class.Class
	Plain    bool // it was sent as a topic
	Retained bool
}

// A Cause is one part of a reason.
type Cause struct {
	Kind       Kind
	Conditions []int  // those that it is about
	And        *Cause // what goes on in the same sentence

	Filters         [][]class.Filter
	Message         Message
	Where, From     where.Tests
	Failure         string // as package where gives it
	Elapsed, Length time.Duration
	Count, Of       int
	Name            string
	Got, Wanted     string
	Gap             bool
}

// A Reason is its causes, in order.
type Reason []Cause

// With adds a cause of one condition, unless that says nothing, or nothing new.
func (r Reason) With(condition int, c Cause) Reason {
	if c.Kind == None {
		return r
	}
	i := slices.IndexFunc(r, func(other Cause) bool { return other.Kind == c.Kind && other.String() == c.String() })
	if i < 0 {
		i = len(r)
		r = append(r, c)
	}
	r[i].Conditions = append(r[i].Conditions, condition)
	return r
}

// Sentences spells each cause.
func (r Reason) Sentences() (all []string) {
	for i := range r {
		all = append(all, r[i].String())
	}
	return all
}

func (r Reason) String() string { return strings.Join(r.Sentences(), "; ") }

// Causes returns the reason as programs read it.
func (r Reason) Causes() (all []wire.Cause) {
	for i := range r {
		c := &r[i]
		all = append(all, wire.Cause{
			Kind:       c.Kind.onTheWire(),
			Conditions: c.Conditions,
			Progress:   c.Kind.isProgress() || c.And != nil && c.And.Kind.isProgress(),
			Text:       c.String(),
		})
	}
	return all
}

func (k Kind) isProgress() bool { return MatchedSoFar <= k && k <= AwaitsWhere }

func (k Kind) onTheWire() wire.CauseKind {
	switch {
	case k == Unheard:
		return wire.Unheard
	case k == FailedTest:
		return wire.FailedTest
	case k == CameBefore, k == CameBeforeAndRetained, k == IsRetained:
		return wire.TooEarly
	case k == CameInOtherCase, k == CameWithDots:
		return wire.OtherTopic
	case k == PublishRefused:
		return wire.Refused
	case k.isProgress():
		return wire.UnderWay
	default:
		return wire.OtherCause
	}
}
