package saved

// This file has the replies that a start must send, if a crash came before they were.

import (
	"cmp"
	"encoding/binary"
	"encoding/json"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Wait is where to say that an ordinary wait was interrupted.
type Wait struct {
	ID          string `json:"id,omitempty"`
	ReplyTo     string `json:"reply_to"`
	Correlation []byte `json:"correlation,omitempty"`
	MaxReply    int    `json:"max_reply,omitempty"`
}

// WaitOf returns the record of a request.
func WaitOf(to link.Address, id string) Wait {
	return Wait{ID: id, ReplyTo: to.Topic, Correlation: to.Correlation, MaxReply: to.MaxReply}
}

// Address returns where a user's reply goes.
func (w *Wait) Address(user string) link.Address {
	return link.Address{Topic: w.ReplyTo, Correlation: w.Correlation, MaxReply: w.MaxReply, User: user}
}

// An Answer is that of a QoS 2 publish request which has been acted on.
type Answer struct {
	Wait
	Place  uint64          `json:"place"` // in the order of one run's requests; a start sends all of the last run's
	Status wire.Status     `json:"status"`
	Error  *wire.Error     `json:"error,omitempty"`
	Body   json.RawMessage `json:"body,omitempty"`
}

var lastPlace atomic.Uint64

// AnswerOf returns the record of the latest answer.
func AnswerOf(a *link.Answer) *Answer {
	return &Answer{
		Wait:   WaitOf(a.To, a.Reply.ID),
		Place:  lastPlace.Add(1),
		Status: a.Reply.Status,
		Error:  a.Reply.Error,
		Body:   a.Reply.Body,
	}
}

// Reply returns what is to be sent.
func (a *Answer) Reply() *wire.Reply {
	return &wire.Reply{ID: a.ID, Status: a.Status, Error: a.Error, Body: a.Body}
}

// SetAnswer records an answer that has yet to be sent.
func (id ID) SetAnswer(b *store.Batch, packet uint16, a *Answer) {
	set(b, id.key(kindAnswer, binary.BigEndian.AppendUint16(nil, packet)), a)
}

// AnswersInOrder returns the packet ids of the answers, oldest first.
func (s *Session) AnswersInOrder() []uint16 {
	byPlace := func(a, b uint16) int { return cmp.Compare(s.Answers[a].Place, s.Answers[b].Place) }
	return slices.SortedFunc(maps.Keys(s.Answers), byPlace)
}
