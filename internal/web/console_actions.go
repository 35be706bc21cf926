package web

import (
	"encoding/json"
	"net/url"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func (s *Server) consoleCancel(x *exchange) {
	var r struct {
		Ref  wire.Ref
		Kept bool
	}
	if !x.decode(&r) {
		return
	}
	if cancellation, err := s.waiter.CancelOne(x.user, r.Ref, r.Kept); err != nil {
		x.reply(wire.NotStored("", err))
	} else {
		x.done("", cancellation)
	}
}

// consoleQueue tells a dialog what it would end.
func (s *Server) consoleQueue(x *exchange) {
	var r struct{ User, Queue string }
	if !x.decode(&r) {
		return
	}
	s.surveying.Lock()
	survey := s.waiter.Inspect(x.user).Survey(x.Context(), search.New(""))
	s.surveying.Unlock()
	answer := map[string]*wire.Shared{}
	for _, shared := range survey.FoundShared {
		if shared.Lock == "" && shared.Queue == r.Queue && shared.User == r.User {
			answer["queue"] = shared
		}
	}
	x.done("", answer)
}

// A draft is a message as the page's form has it.
type draft struct {
	To      string // a topic, a class, or several classes with commas between
	Payload string
	Retain  bool
}

// readDraft gives one class and its topic the same meaning, a plain publish.
// It returns the message as explain takes it, or else answers why not.
func (x *exchange) readDraft() (d draft, e wire.Explain, ok bool) {
	if !x.decode(&d) {
		return d, e, false
	}
	request := wire.JSON(map[string]string{"topic": strings.TrimSpace(d.To)})
	if !strings.Contains(d.To, "/") {
		request = requestFor(d.classes(), []byte(d.Payload))
	}
	e, err := x.parser().Explain(request)
	switch {
	case err != nil:
	case len(e.Classes) == 1:
		e.Payload, e.Plain = []byte(d.Payload), true
	case d.Retain:
		err = wire.Errorf(wire.BadRequest, "a message of several classes cannot be retained; name one")
	}
	return d, e, x.accepts(wire.Envelope{}, err)
}

func (d draft) classes() url.Values {
	fields := url.Values{}
	for name := range strings.SplitSeq(d.To, ",") {
		if name := strings.TrimSpace(name); name != "" {
			fields.Add("message_class", name)
		}
	}
	return fields
}

func (s *Server) consoleExplain(x *exchange) {
	if _, e, ok := x.readDraft(); ok {
		x.done("", s.waiter.Inspect(x.user).Explain(x.Context(), e))
	}
}

func (s *Server) consolePublish(x *exchange) {
	d, e, ok := x.readDraft()
	if !ok {
		return
	}
	to := destination{fields: d.classes()}
	if e.Plain {
		to = destination{topic: e.Classes[0].Topic(), retain: d.Retain}
	}
	foreseen := s.waiter.Inspect(x.user).Explain(x.Context(), e)
	reply := s.publishTo(x, to, []byte(d.Payload))
	var done publication
	if reply.Status == wire.Published && json.Unmarshal(reply.Body, &done) == nil {
		done.Ended = endedOf(done.Matched, &foreseen)
		reply.Body = wire.JSON(done)
	}
	x.reply(reply)
}

// A publication counts the waits that took a message. Some go on, such as a follow.
type publication struct {
	Matched int  `json:"matched"`
	Ended   *int `json:"ended,omitempty"` // nil if that is not known
}

// endedOf returns how many of the matched waits have ended, if an explanation accounts for them all.
// It does not where they are very many, or are another user's.
func endedOf(matched int, e *wire.Explanation) *int {
	ended := 0
	for _, f := range e.Matches {
		if f.Effect == wire.Ends {
			ended++
		}
	}
	if len(e.Matches) < e.Matched || matched < ended || matched > e.Matched {
		return nil
	}
	return &ended
}
