package waiter

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

const (
	maxSubjects = 3
	valueStart  = 160 // bytes of a value's JSON
	// failurePrefix begins the names that the command line gives to the conditions of --fail-on.
	failurePrefix = "failure: "
)

// An Outcome describes a wait that has ended.
type Outcome struct {
	Number   uint64       `json:"number"` // a later outcome has a higher one
	Status   wire.Status  `json:"status"`
	Failure  bool         `json:"failure,omitempty"` // the condition that was met means failure
	ID       string       `json:"id,omitempty"`
	User     string       `json:"user,omitempty"`
	Subjects []Subject    `json:"subjects"`       // the messages that met it, or else what it still needed
	More     int          `json:"more,omitempty"` // subjects that are left out
	Reason   string       `json:"reason,omitempty"`
	Waited   wire.Seconds `json:"waited"`
	Ago      wire.Seconds `json:"ago"`
}

// A Subject is a filter or barrier, and the message that met it, if any.
type Subject struct {
	Filter string   `json:"filter"`
	Silent bool     `json:"silent,omitempty"` // it was met by the lack of messages
	Hidden bool     `json:"hidden,omitempty"` // the viewer may not receive the message
	Class  string   `json:"class,omitempty"`
	Value  []string `json:"value,omitempty"`
	Cut    bool     `json:"cut,omitempty"` // Value is only the start
	Base64 bool     `json:"base64,omitempty"`
}

// An ending copies what it has of messages, whose strings share the memory of
// the whole packet. Its buffers are used again, so setting one allocates nothing.
type ending struct {
	number     uint64
	at, waited time.Duration
	status     wire.Status
	failure    bool
	id, user   string
	reason     string
	quoted     []class.Class // by reason
	barrier    class.Class
	subjects   []subject
	more       int
}

type subject struct {
	filter         class.Filter
	topic, value   []byte
	base64, silent bool
}

func meansFailure(c *wire.Condition) bool { return strings.HasPrefix(c.Name, failurePrefix) }

func (e *ending) set(wait *table.Wait, reply *wire.Reply) {
	*e = ending{
		status: reply.Status, id: wait.ID(), user: wait.User(),
		reason: reply.Reason, quoted: reply.Quoted, subjects: e.subjects[:0],
	}
	if f, plain := wait.Filter(); plain {
		e.add(f, reply.Match, false)
		return
	}
	terms, progress := wait.Terms(), reply.AllOf
	if terms.Mode == wire.Barrier {
		e.barrier = terms.Barrier
		e.add(class.Filter{}, reply.Match, false)
	}
	if progress == nil {
		progress = wait.Progress()
	}
	for i := range terms.Conditions {
		c := &terms.Conditions[i]
		met := i < len(progress) && progress[i].Match != nil
		switch {
		case reply.Status != wire.Matched:
			if !met && !meansFailure(c) {
				for _, f := range c.Filters {
					e.add(f, nil, false)
				}
			}
		case met:
			e.add(c.Filters[0], progress[i].Match, c.Silent > 0)
		case reply.Match != nil && (terms.Mode == wire.Single || c.Name == reply.Condition):
			e.failure = meansFailure(c)
			e.add(c.Filters[0], reply.Match, c.Silent > 0)
			return
		}
	}
}

func (e *ending) add(f class.Filter, m *wire.Match, silent bool) {
	n := len(e.subjects)
	if n == maxSubjects {
		e.more++
		return
	}
	e.subjects = slices.Grow(e.subjects, 1)[:n+1]
	s := &e.subjects[n]
	*s = subject{filter: f, silent: silent, topic: s.topic[:0], value: s.value[:0]}
	if m == nil || len(m.Classes) == 0 {
		return
	}
	asked := m.Classes[0]
	if len(m.Classes) > 1 {
		asked = m.Classes[max(0, slices.IndexFunc(m.Classes, f.Matches))]
	}
	s.topic = append(s.topic, asked.Topic()...)
	s.value = append(s.value, m.Value.JSON[:min(len(m.Value.JSON), valueStart)]...)
	s.base64 = m.Value.Base64
}

func (e *ending) clone() ending {
	c := *e
	c.subjects = slices.Clone(e.subjects)
	for i := range c.subjects {
		s := &c.subjects[i]
		s.topic, s.value = bytes.Clone(s.topic), bytes.Clone(s.value)
	}
	return c
}

// describe shows even an admin a message only with a grant to receive it. A
// reason may quote one, so it is for the wait's own user.
func (e *ending) describe(viewer string, rights *access.Rights) Outcome {
	o := Outcome{Status: cmp.Or(e.status, stats.Dropped), Failure: e.failure, ID: e.id, User: e.user, Subjects: []Subject{}, More: e.more}
	switch {
	case viewer != e.user:
	case match.AllReceivable(rights, e.quoted):
		o.Reason = e.reason
	default:
		o.Reason = table.WithheldReason
	}
	for _, s := range e.subjects {
		shown := Subject{Filter: cmp.Or(s.filter.String(), e.barrier.String()), Silent: s.silent}
		switch c, noMessage := class.FromTopic(string(s.topic)); {
		case noMessage != nil:
		case rights.MayReceive(c):
			shown.Class, shown.Base64 = c.String(), s.base64
			shown.Value, shown.Cut = readValueStart(s.value)
		default:
			shown.Hidden = true
		}
		o.Subjects = append(o.Subjects, shown)
	}
	return o
}

// readValueStart reads a JSON array of strings that may have been cut anywhere.
func readValueStart(text []byte) (elements []string, cut bool) {
	if json.Unmarshal(text, &elements) == nil {
		return elements, false
	}
	for text = bytes.ToValidUTF8(text, nil); len(text) > 0; text = text[:len(text)-1] {
		if json.Unmarshal(slices.Concat(text, []byte(`"]`)), &elements) == nil {
			break
		}
	}
	return elements, true
}
