package wire

import (
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Status says what a reply is.
type Status string

// The outcomes of a wait, and then the other replies.
const (
	Matched     Status = "matched"
	Timeout     Status = "timeout"
	Cancelled   Status = "cancelled"
	Interrupted Status = "interrupted"
	Rejected    Status = "rejected"

	Armed     Status = "armed"
	Published Status = "published"
	Done      Status = "done"
)

// A Match is a message as one wait gets it. It is immutable, so replies share it.
type Match struct {
	Value      Value         // without JSON if there was no room to keep it
	Classes    []class.Class // none for a silence in which nothing was ever heard
	SourceGUID string
	SourceDes  string
	Plain      bool
	Retained   bool
}

// Size counts the bytes that m holds. It is 0 for nil.
func (m *Match) Size() int {
	if m == nil {
		return 0
	}
	size := len(m.Value.JSON) + len(m.SourceGUID) + len(m.SourceDes)
	for _, c := range m.Classes {
		size += len(c.Topic())
	}
	return size
}

// Kept returns a match that may outlive its message, whose strings share the
// memory of the whole packet. If it is over room, the value is left out.
func (m *Match) Kept(room int64) *Match {
	if m == nil {
		return nil
	}
	kept := *m
	kept.Classes, kept.SourceGUID, kept.SourceDes = cloneClasses(m.Classes),
		strings.Clone(m.SourceGUID), strings.Clone(m.SourceDes)
	if int64(m.Size()) > room {
		kept.Value = Value{}
	}
	return &kept
}

// A Progress is one condition of an all_of, and the match that met it, if any.
type Progress struct {
	Condition string
	Match     *Match
}

// A Reply is anything that the waiter says to a requester.
type Reply struct {
	ID        string
	Status    Status
	Condition string     // any_of: the one that was met
	Match     *Match     // the one message, or a barrier's members
	AllOf     []Progress // its conditions, met or not
	Hold      *Hold      // of a lock or a job
	Error     *Error
	Body      []byte        // a JSON object whose fields the reply has too
	Reason    string        // why the wait timed out, or was interrupted
	Causes    []Cause       // the parts of Reason, if the requester asked for them
	Quoted    []class.Class // of the messages that Reason or Body names or quotes; nil if not known
	Left      time.Duration // on armed: until the deadline, if there is one
	Seq       uint64        // follow: from 1
	Explain   bool          // the requester asked for Reason, and for the matches of a timeout
	Resumed   bool
	Triggered bool // on armed: a request has said so of this durable wait
	Gap       bool
}

// ReasonSize counts the bytes of r's reason and causes.
func (r *Reply) ReasonSize() int {
	size := len(r.Reason)
	for _, c := range r.Causes {
		size += len(c.Text)
	}
	return size
}

// Interruption is the "interrupted" of a request, rather than of a wait.
func Interruption(id, reason string) Reply {
	return Reply{ID: id, Status: Interrupted, Body: JSON(map[string]string{"reason": reason})}
}

// NotStored answers a request that a crash could undo.
func NotStored(id string, err error) Reply {
	return Interruption(id, "the request took effect, but that is not yet written to data_dir: "+err.Error())
}

// A Payload is bytes in three parts. Shared is a value that many payloads may
// refer to, and that nobody changes: one large message to thousands of waits
// stands in memory once. The other two belong to whoever made the payload.
type Payload struct{ Before, Shared, After []byte }

// Len returns the payload's size.
func (p Payload) Len() int { return len(p.Before) + len(p.Shared) + len(p.After) }

// Bytes returns the payload in one new piece.
func (p Payload) Bytes() []byte { return slices.Concat(p.Before, p.Shared, p.After) }
