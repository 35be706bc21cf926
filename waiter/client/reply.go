package client

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"errors"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Reply is a match or, beside an error, what else the waiter said of the outcome.
type Reply struct {
	// Value is the message's value, in the order sent.
	Value []string `json:"value"`
	// Encoding is "base64" if the payload was not UTF-8, and otherwise empty.
	Encoding   string   `json:"encoding"`
	Classes    []string `json:"message_class"`
	Topic      string   `json:"topic"` // of a plain MQTT publish
	SourceGUID string   `json:"source_guid"`
	SourceDes  string   `json:"source_des"`
	// Retained says that the message was a stored one.
	Retained bool `json:"retained"`

	// Condition names the condition of AnyOf or AllOf that was met.
	Condition string `json:"condition"`
	// Matches has one entry for each condition of AllOf that was met, in the request's order.
	Matches []Reply `json:"matches"`
	// Missing names the conditions of AllOf that were unmet at the timeout, or
	// when as many were met as Need asks for.
	Missing []string `json:"missing"`
	// Partial has the matches that an AllOf had at its timeout.
	Partial []Reply `json:"partial"`
	// Reason is the cause of a timeout or of some interruptions, as a sentence for
	// people.
	Reason string `json:"reason"`
	// Causes are the parts of a timeout's Reason, if [Request.Causes] asked for them.
	Causes []Cause `json:"causes"`
	// Seq counts the matches of a Follow, from 1.
	Seq uint64 `json:"seq"`

	// Gap says that the waiter was away for part of a durable wait.
	Gap bool `json:"gap"`
	// Truncated says that fields were left out. If Value was, it is nil.
	Truncated bool `json:"truncated"`
	// JSON is the reply as it came. It is nil if the wait ended without one.
	JSON json.RawMessage `json:"-"`
}

// A Cause is one part of a reason. docs/conditions.md lists the kinds.
type Cause struct {
	Kind string `json:"kind"`
	// Conditions are the indexes, in the request, of those that it is about.
	Conditions []int  `json:"conditions"`
	Text       string `json:"text"`
}

// Payload returns the exact bytes of the message that matched a Raw request.
func (r Reply) Payload() ([]byte, error) {
	switch {
	case r.Value == nil:
		return nil, errors.New("the reply has no value")
	case len(r.Value) == 0:
		return []byte{}, nil
	case len(r.Value) > 1:
		return nil, errors.New("the value has several elements; ask for it raw")
	case r.Encoding == "base64":
		return base64.StdEncoding.DecodeString(r.Value[0])
	}
	return []byte(r.Value[0]), nil
}

// member reads one field of a reply, without decoding the value that may follow it.
func member(reply []byte, name string) jsontext.Raw {
	return jsontext.Member(jsontext.View(reply), name)
}

func statusOf(reply []byte) wire.Status { return wire.Status(member(reply, "status").Content()) }

func seqOf(reply []byte) uint64 { return uint64(max(0, member(reply, "seq").Number())) }

// armed is what the reply of that name says.
type armed struct {
	resumed   bool
	triggered bool
	deadline  time.Time // zero if it names none
}

func readArmed(payload []byte) armed {
	a := armed{resumed: member(payload, "resumed") == "true", triggered: member(payload, "triggered") == "true"}
	if left := member(payload, "left"); left.IsNumber() {
		a.deadline = time.Now().Add(wire.Seconds(left.Number()).Duration())
	}
	return a
}

// decodeReply reads an outcome. Any but a match comes with an error.
func decodeReply(payload []byte) (Reply, error) {
	var outcome struct {
		Reply
		Status wire.Status   `json:"status"`
		Error  RejectedError `json:"error"`
	}
	if err := json.Unmarshal(payload, &outcome); err != nil {
		return Reply{}, interrupted("the waiter's reply is unreadable (%v)", err)
	}
	outcome.JSON = payload
	switch outcome.Status {
	case wire.Matched:
		return outcome.Reply, nil
	case wire.Timeout:
		return outcome.Reply, ErrTimeout
	case wire.Cancelled:
		return outcome.Reply, ErrCancelled
	case wire.Rejected:
		outcome.Error.Message = cmp.Or(outcome.Error.Message, "the reason did not fit in max_reply")
		return outcome.Reply, &outcome.Error
	}
	return outcome.Reply, interrupted("%s",
		cmp.Or(outcome.Error.Message, outcome.Reason, "the waiter stopped, or could have missed a message"))
}
