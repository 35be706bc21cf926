package wire

// This file lets a reply be judged again after it has been encoded and queued.

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// ErrWithdrawn is the rejection that takes the place of a match.
var ErrWithdrawn = Errorf(NotAuthorized, "the user may no longer receive a message that this depended on")

// Sources go with an encoded reply, and name the classes of the messages that it
// carries or quotes. They are never empty.
//
// They are stored with queued replies, so their format lasts: the request's
// max_reply as an unsigned varint; the client id whose grants count; and each
// class's topic after a NUL.
type Sources []byte

// Sources returns those of r, using scratch if it is large enough.
func (r *Reply) Sources(scratch []byte, clientID string, maxReply int) Sources {
	s := Sources(append(binary.AppendUvarint(scratch[:0], uint64(maxReply)), clientID...))
	if r.Match != nil {
		s = s.with(r.Match.Classes)
	}
	for i := 0; i < len(r.AllOf) && r.matchesField() != ""; i++ {
		if m := r.AllOf[i].Match; m != nil {
			s = s.with(m.Classes)
		}
	}
	if r.Explain || r.Reason == "" {
		s = s.with(r.Quoted)
	}
	return s
}

func (s Sources) with(classes []class.Class) Sources {
	for _, c := range classes {
		s = append(append(s, 0), c.Topic()...)
	}
	return s
}

func (s Sources) split() (maxReply int, clientID, topics []byte) {
	limit, n := binary.Uvarint(s)
	clientID, topics, _ = bytes.Cut(s[max(n, 0):], []byte{0})
	return int(limit), clientID, topics
}

// ClientID returns the id that %c stands for in the grants. It shares s's memory.
func (s Sources) ClientID() string {
	_, clientID, _ := s.split()
	return jsontext.View(clientID)
}

// All reports whether allowed holds for each class, which it must not keep.
func (s Sources) All(allowed func(class.Class) bool) bool {
	_, _, topics := s.split()
	for len(topics) > 0 {
		var topic []byte
		topic, topics, _ = bytes.Cut(topics, []byte{0})
		if c, err := class.FromTopic(jsontext.View(topic)); err != nil || !allowed(c) {
			return false
		}
	}
	return true
}

// An encodedReply is the part of a reply that is read back from a queue.
type encodedReply struct {
	ID      string         `json:"id"`
	Status  Status         `json:"status"`
	Seq     uint64         `json:"seq"`
	Fence   Fence          `json:"fence"`
	Gap     bool           `json:"gap"`
	Missing []string       `json:"missing"`
	Classes []string       `json:"message_class"`
	Matches []encodedReply `json:"matches"`
	Partial []encodedReply `json:"partial"`
}

func readEncoded(p Payload) (r encodedReply) {
	_ = json.Unmarshal(p.Bytes(), &r) // Encode wrote it
	return r
}

// SourcesOf returns the classes that an encoded reply names. It is for the
// replies that were stored without sources.
func SourcesOf(reply Payload, clientID string) Sources {
	r := readEncoded(reply)
	var named Reply
	for _, each := range slices.Concat([]encodedReply{r}, r.Matches, r.Partial) {
		for _, name := range each.Classes {
			c, _ := class.Parse(name) // the zero class is allowed to nobody
			named.Quoted = append(named.Quoted, c)
		}
	}
	return named.Sources(nil, clientID, 0)
}

// Withhold returns what takes the place of a reply whose sources its user may no
// longer receive, within room bytes if that is not 0. A timeout loses its reason
// and partial, and anything else is rejected. Nothing takes the place of a
// follow's match, since the follow may go on; its seq shows that one is left out.
func (s Sources) Withhold(reply Payload, room int) (_ Payload, ok bool) {
	r := readEncoded(reply)
	if r.Seq > 0 && r.Fence == 0 {
		return Payload{}, false
	}
	instead := Reply{ID: r.ID, Status: Rejected, Error: ErrWithdrawn}
	if r.Status == Timeout {
		instead = Reply{ID: r.ID, Status: Timeout, Gap: r.Gap, Body: []byte(`{"truncated":true}`)}
		for _, name := range r.Missing {
			instead.AllOf = append(instead.AllOf, Progress{Condition: name})
		}
	}
	if maxReply, _, _ := s.split(); maxReply > 0 && (room == 0 || maxReply < room) {
		room = maxReply
	}
	return instead.Encode(nil, room), true
}
