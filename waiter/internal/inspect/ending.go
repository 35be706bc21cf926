package inspect

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

const (
	maxSubjects = 3
	valueStart  = 160 // bytes of a value's JSON
)

// An ending is the little that is remembered of a wait that has ended. It copies
// what it has of messages, whose strings share the memory of the whole packet.
// Its buffers are used again, so setting one allocates nothing.
type ending struct {
	number     uint64
	at, waited time.Duration
	status     wire.Status
	failure    bool
	id, user   string
	clientID   string // what %c stood for in its grants
	queue      string // that it asked for a job
	reason     string
	quoted     []class.Class // by reason
	name       class.Class   // of a wait that has no conditions
	subjects   []subject
	more       int
}

type subject struct {
	filter         class.Filter
	topic, value   []byte
	base64, silent bool
}

func (e *ending) set(wait *table.Wait, reply *wire.Reply) {
	*e = ending{
		status: reply.Status, id: wait.ID(), user: wait.User(), clientID: wait.ClientID(),
		reason: reply.Reason, quoted: reply.Quoted, subjects: e.subjects[:0],
	}
	if f, plain := wait.Filter(); plain {
		e.add(f, reply.Match, false)
		return
	}
	terms, progress := wait.Terms(), reply.AllOf
	if terms.Claim != nil {
		e.queue = terms.Claim.Queue
	}
	if len(terms.Conditions) == 0 {
		e.name = nameOf(&terms)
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
			if !met && !c.Failure {
				for _, f := range c.Filters {
					e.add(f, nil, false)
				}
			}
		case met:
			e.add(c.Filters[0], progress[i].Match, c.Silent > 0)
		case reply.Match != nil && (terms.Mode == wire.Single || c.Name == reply.Condition):
			e.failure = c.Failure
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

// spellEnding shows even an admin a message only with a grant to receive it. A
// reason may quote one, so it is for the wait's own user.
func (v *Viewer) spellEnding(e *ending) wire.Outcome {
	o := wire.Outcome{
		Status: cmp.Or(e.status, stats.Dropped), Failure: e.failure,
		ID: e.id, User: e.user, Subjects: []wire.Subject{}, More: e.more,
	}
	rights := v.rightsOver(e.user, e.clientID)
	switch {
	case v.user != e.user:
	case match.AllReceivable(rights, e.quoted):
		o.Reason = e.reason
	default:
		o.Reason = reason.Withheld
	}
	for _, s := range e.subjects {
		shown := wire.Subject{Filter: cmp.Or(s.filter.String(), e.name.String(), e.queue), Silent: s.silent}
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
