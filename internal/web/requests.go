package web

import (
	"encoding/json"
	"net/url"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/jsontext"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// call hands the waiter a request that has one answer, and responds with that.
func (s *Server) call(x *exchange, request link.Request) {
	client := s.waiter.NewClient(x.user, "")
	defer s.waiter.SetPresence(client, table.Gone)
	answer, err := s.waiter.Call(client, request)
	if err != nil {
		answer = wire.Reply{ID: answer.ID, Status: wire.Interrupted, Body: reason("the request took effect, but that is not yet written to data_dir: " + err.Error())}
	}
	x.reply(answer)
}

// reason is the body of an "interrupted" that HTTP itself decides on.
func reason(text string) []byte { return wire.JSON(map[string]string{"reason": text}) }

// roomFor returns what a message's body counts against limits.max_queued_bytes.
// A small one is free, so that a crowd of large ones cannot keep it out.
func roomFor(x *exchange) int64 {
	const small = 64 << 10
	switch largest := int64(x.config.Limits.MaxPacketSize); {
	case x.ContentLength < 0, x.ContentLength > largest:
		return largest
	case x.ContentLength > small:
		return x.ContentLength
	}
	return 0
}

func (s *Server) publish(x *exchange) {
	room, limit := roomFor(x), x.config.Limits.MaxQueuedBytes
	defer s.arriving.Add(-room)
	if total := s.arriving.Add(room); room > 0 && total > max(room, int64(limit)) {
		x.reject(wire.Errorf(wire.Limit, "large messages that are still arriving fill limits.max_queued_bytes (%s); try again", limit))
		return
	}
	body, ok := x.body(x.config.Limits.MaxPacketSize, "max_packet_size")
	switch {
	case !ok:
		return
	case x.URL.RawQuery != "":
		var err *wire.Error
		if body, err = webhook(x.URL.RawQuery, body); err != nil {
			x.reject(err)
			return
		}
	case !x.isJSON(body, `{"message_class":"wkf.order.approved","value":["42"]}, or name the class in the URL: /v1/publish?message_class=ci.done`):
		return
	}
	envelope := wire.SalvageEnvelope(body)
	switch {
	case !x.accepts(envelope, nil):
	case !s.waiter.Service(x.user).Ready: // its subscribers would never get it
		x.reply(wire.Reply{ID: envelope.ID, Status: wire.Interrupted, Body: reason("the service is stopping or has lost its broker, so nothing was published")})
	default:
		s.call(x, link.Request{Op: wire.OpPublish, Payload: body})
	}
}

// webhook makes a publish request for a sender whose body is its own business.
// A JSON array is the value; anything else is the value's one element.
func webhook(query string, body []byte) ([]byte, *wire.Error) {
	request, err := queryFields(query)
	switch parsed, notJSON := jsontext.Parse(string(body)); {
	case err != nil:
		return nil, err
	case request["value"] != nil:
		return nil, wire.Errorf(wire.BadRequest, "the body is the value; leave value out of the URL")
	case !utf8.Valid(body):
		return nil, wire.Errorf(wire.BadRequest, "the body is not UTF-8 text; publish bytes over MQTT")
	case len(body) == 0:
	case notJSON != nil:
		request["value"] = wire.JSON([]string{string(body)})
	case parsed.IsArray():
		request["value"] = json.RawMessage(parsed.Raw)
	default:
		request["value"] = json.RawMessage("[" + parsed.Raw + "]")
	}
	return request.encode(), nil
}

// fields are a request's, each as JSON.
type fields map[string]json.RawMessage

// queryFields reads a URL's query as a request, for the parser to judge.
func queryFields(query string) (fields, *wire.Error) {
	values, err := url.ParseQuery(query)
	if err != nil {
		return nil, wire.Errorf(wire.BadRequest, "the URL's query cannot be read: %v", err)
	}
	request := fields{}
	for name, given := range values {
		switch n, err := strconv.Atoi(given[0]); {
		case !utf8.ValidString(strings.Join(given, " ")):
			return nil, wire.Errorf(wire.BadRequest, "%.80q in the URL is not UTF-8 text", name)
		case len(given) > 1:
			request[name] = wire.JSON(given)
		case name == "limit" && err == nil:
			request[name] = wire.JSON(n)
		default:
			request[name] = wire.JSON(given[0])
		}
	}
	return request, nil
}

// encode keeps each value's text, which encoding/json would respell.
func (f fields) encode() []byte {
	out := []byte{'{'}
	for name, value := range f {
		if len(out) > 1 {
			out = append(out, ',')
		}
		out = append(append(append(out, wire.JSON(name)...), ':'), value...)
	}
	return append(out, '}')
}

func (s *Server) cancel(x *exchange) {
	body, ok := x.request(`{"id":"job-7"}`)
	if !ok {
		return
	}
	request := link.Request{Op: wire.OpCancel, Payload: body}
	cancel, err := x.parser().Cancel(body)
	switch {
	case err != nil, cancel.ReplyTo != "", cancel.Target != "":
	case cancel.ID == "":
		err = wire.Errorf(wire.BadRequest, `name the wait, as in {"id":"job-7"}, or with the reply_to that /v1/waits shows`)
	default:
		request.ResponseTopic = x.config.Waiter.Prefix.ReplyTopicForID(x.user, cancel.ID)
	}
	if x.accepts(wire.Envelope{ID: cancel.ID}, err) {
		s.call(x, request)
	}
}

func (s *Server) explain(x *exchange) {
	body, ok := x.request(`{"topic":"door/front","payload":"open"}`)
	if !ok {
		return
	}
	if e, err := x.parser().Explain(body); x.accepts(e.Envelope, err) {
		x.done(e.ID, s.waiter.Explain(x.Context(), x.user, e))
	}
}

func (s *Server) waits(x *exchange) {
	if l, ok := x.list(); ok {
		x.done(l.ID, s.waiter.List(x.Context(), x.user, l))
	}
}

// list reads the URL's query as a list request, or else answers why not.
func (x *exchange) list() (l wire.List, ok bool) {
	request, err := queryFields(x.URL.RawQuery)
	if err == nil {
		l, err = x.parser().List(request.encode())
	}
	return l, x.accepts(l.Envelope, err)
}
