package web

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A destination is what a URL says of the message in the body.
type destination struct {
	topic  string // of a plain publish
	retain bool
	fields url.Values // or else those of a publish request, but for its value
}

// destinationFields are those of a GET's query that are no part of its payload.
var destinationFields = []string{"message_class", "source_guid", "source_des", "topic", "retain"}

func readDestination(query url.Values) (destination, *wire.Error) {
	retain, err := takeFlag(query, "retain")
	switch topics := query["topic"]; {
	case err != nil:
	case topics == nil && retain:
		err = wire.Errorf(wire.BadRequest, "only a plain publish can be retained; "+
			"name its topic, as in ?topic=door/front&retain=true")
	case topics == nil && query.Has("value"):
		err = wire.Errorf(wire.BadRequest, "the body is the value; leave value out of the URL")
	case topics == nil:
		return destination{fields: query}, nil
	case len(topics) > 1 || topics[0] == "":
		err = wire.Errorf(wire.BadRequest, "name one topic, as in ?topic=door/front")
	case len(query) > 1:
		query.Del("topic")
		err = wire.Errorf(wire.BadRequest, "topic goes with retain and form alone, and not with %.80q",
			slices.Sorted(maps.Keys(query))[0])
	default:
		return destination{topic: topics[0], retain: retain}, nil
	}
	return destination{}, err
}

// publish takes a publish request or, if the URL says where it goes, any body.
func (s *Server) publish(x *exchange) {
	if x.URL.RawQuery == "" {
		s.uploads.receive(x, func(body []byte) wire.Reply {
			const example = `{"message_class":"wkf.order.approved","value":["42"]}, ` +
				`or say in the URL where it goes: /v1/publish?message_class=ci.done or ?topic=door/front`
			if err := checkJSON(body, example); err != nil {
				return x.rejection("", err)
			}
			return s.publishRequest(x, body)
		})
		return
	}
	query, queryErr := x.query()
	isForm, formErr := takeFlag(query, "form")
	to, err := readDestination(query)
	if err = cmp.Or(queryErr, formErr, err); err != nil {
		x.reject(err)
		return
	}
	s.uploads.receive(x, func(body []byte) wire.Reply {
		if !isForm {
			return s.publishTo(x, to, body)
		}
		fields, err := readForm(x.Header.Get("Content-Type"), body)
		if err != nil {
			return x.rejection("", err)
		}
		return s.publishFields(x, to, fields)
	})
}

// publishByGet is for devices that can only call a URL.
func (s *Server) publishByGet(x *exchange) {
	policy := s.waiter.Settings().Access
	switch {
	case x.Method == http.MethodHead, policy.Open():
		x.response.Header().Set("Allow", http.MethodPost)
		x.fail(http.StatusMethodNotAllowed,
			wire.Errorf(wire.BadRequest, "publish with POST; only a user with publish_by_get: true may use GET"))
		return
	case !policy.Rights(x.user).PublishByGet():
		s.refuse(x, stats.Publish, http.StatusForbidden,
			"this user must publish with POST; GET needs publish_by_get: true")
		return
	}
	x.conn.arrived()
	fields, queryErr := x.query()
	_, formErr := takeFlag(fields, "form") // which a query always is
	query := url.Values{}
	for _, name := range destinationFields {
		if fields.Has(name) {
			query[name] = fields[name]
			fields.Del(name)
		}
	}
	to, err := readDestination(query)
	if x.accepts(wire.Envelope{}, cmp.Or(queryErr, formErr, err)) {
		x.reply(s.publishFields(x, to, fields))
	}
}

func (s *Server) publishFields(x *exchange, to destination, fields url.Values) wire.Reply {
	payload := appendJSON(nil, objectOf(fields))
	if limit := x.config.Limits.MaxPacketSize; limits.Bytes(len(payload)) > limit {
		return x.rejection("", wire.Errorf(wire.Limit, "as JSON the fields are over limits.max_packet_size (%s)",
			limit))
	}
	return s.publishTo(x, to, payload)
}

func (s *Server) publishTo(x *exchange, to destination, payload []byte) wire.Reply {
	if to.topic != "" {
		return s.publishPlain(x, to, payload)
	}
	if !utf8.Valid(payload) {
		return x.rejection("", wire.Errorf(wire.BadRequest, "the body is not UTF-8 text; "+
			"publish bytes on a topic, as in ?topic=camera/frame"))
	}
	return s.publishRequest(x, requestFor(to.fields, payload))
}

// requestFor makes a publish request for a sender whose body is its own business.
// A JSON array is the value; anything else is the value's one element.
func requestFor(fields url.Values, body []byte) []byte {
	request := wire.JSON(objectOf(fields))
	if len(body) == 0 {
		return request
	}
	request = slices.Grow(request[:len(request)-len("}")], len(body)+len(`,"value":[""]}`+"\n"))
	if len(fields) > 0 {
		request = append(request, ',')
	}
	request = append(request, `"value":`...)
	text := string(body)
	switch parsed, notJSON := jsontext.Parse(text); {
	case notJSON != nil:
		request = appendJSON(request, []string{text})
	case parsed.IsArray():
		request = append(request, parsed...)
	default:
		request = append(append(append(request, '['), parsed...), ']')
	}
	return append(request, '}')
}

func (s *Server) publishRequest(x *exchange, request []byte) wire.Reply {
	envelope := wire.SalvageEnvelope(request)
	switch {
	case envelope.ReplyTo != "":
		return x.rejection(envelope.ID, errReplyTo)
	case !s.waiter.Service(x.user).Ready:
		return notPublished(envelope.ID)
	}
	return s.call(x, link.Request{Op: wire.OpPublish, Payload: request})
}

func (s *Server) publishPlain(x *exchange, to destination, payload []byte) wire.Reply {
	if !s.waiter.Service(x.user).Ready {
		return notPublished("")
	}
	matched, err := s.plain.PublishPlain(x.user, to.topic, payload, to.retain)
	switch {
	case err != nil && err.Code == link.Unconfirmed:
		return wire.Interruption("", err.Message)
	case err != nil:
		return x.rejection("", err)
	case matched < 0: // another broker has it, and the waits get it from there
		return wire.Reply{Status: wire.Published}
	}
	return wire.Reply{Status: wire.Published, Body: fmt.Appendf(nil, `{"matched":%d}`, matched)}
}

// notPublished answers for a message that its subscribers would never get.
func notPublished(id string) wire.Reply {
	return wire.Interruption(id, "the service is stopping, "+
		"or its broker is lost or slow to answer, so nothing was published")
}
