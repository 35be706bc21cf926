package web

import (
	"cmp"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// call hands the waiter a request that has one answer, and returns that.
func (s *Server) call(x *exchange, request link.Request) wire.Reply {
	client := s.waiter.NewClient(x.user, "")
	defer s.waiter.SetPresence(client, link.Gone)
	answer, err := s.waiter.Call(client, request)
	if err != nil {
		return wire.NotStored(answer.ID, err)
	}
	return answer
}

func (s *Server) cancel(x *exchange) {
	body, ok := x.request(`{"id":"job-7"}`)
	if !ok {
		return
	}
	request := link.Request{Op: wire.OpCancel, Payload: body}
	cancel, err := x.parser().Cancel(body)
	switch {
	case err != nil, cancel.ReplyTo != "", cancel.Target != "", cancel.Queue != "":
	case cancel.ID == "" && cancel.IDPrefix == nil:
		err = wire.Errorf(wire.BadRequest,
			`name the wait, as in {"id":"job-7"}, or with the reply_to that /v1/waits shows`)
	default:
		request.ResponseTopic = x.config.Waiter.Prefix.ReplyTopicForID(x.user, cancel.ID)
	}
	if x.accepts(wire.Envelope{ID: cancel.ID}, err) {
		x.reply(s.call(x, request))
	}
}

// useFence serves a renewal or a release.
func (s *Server) useFence(op wire.Op) func(*exchange) {
	return func(x *exchange) {
		body, ok := x.request(`{"fence":1798690958000000}`)
		if ok && x.accepts(wire.SalvageEnvelope(body), nil) {
			x.reply(s.call(x, link.Request{Op: op, Payload: body}))
		}
	}
}

func (s *Server) explain(x *exchange) {
	body, ok := x.request(`{"topic":"door/front","payload":"open"}`)
	if !ok {
		return
	}
	if e, err := x.parser().Explain(body); x.accepts(e.Envelope, err) {
		x.done(e.ID, s.waiter.Inspect(x.user).Explain(x.Context(), e))
	}
}

func (s *Server) waits(x *exchange) {
	request, queryErr := x.pageRequest()
	if l, err := x.parser().List(request); x.accepts(l.Envelope, cmp.Or(queryErr, err)) {
		x.done(l.ID, s.waiter.Inspect(x.user).List(x.Context(), l))
	}
}

func (s *Server) clients(x *exchange) {
	request, queryErr := x.pageRequest()
	c, err := x.parser().Clients(request)
	if !x.accepts(c.Envelope, cmp.Or(queryErr, err, s.needsRoster())) {
		return
	}
	page := s.roster.Clients(x.user, c)
	if c.ClientID != "" {
		s.waiter.Inspect(x.user).AddTopics(&page)
	}
	x.done(c.ID, page)
}

func (s *Server) needsRoster() *wire.Error {
	if s.roster == nil {
		return link.ErrNoRoster
	}
	return nil
}

func (s *Server) disconnect(x *exchange) {
	body, ok := x.request(`{"client_id":"plug7"}`)
	if !ok {
		return
	}
	d, err := x.parser().Disconnect(body)
	if !x.accepts(d.Envelope, cmp.Or(err, s.needsRoster())) {
		return
	}
	if done, err := s.roster.Disconnect(x.user, d); x.accepts(d.Envelope, err) {
		x.done(d.ID, done)
	}
}

func (s *Server) topics(x *exchange) {
	request, queryErr := x.pageRequest()
	if t, err := x.parser().Topics(request); x.accepts(t.Envelope, cmp.Or(queryErr, err)) {
		x.done(t.ID, s.waiter.Inspect(x.user).Topics(t))
	}
}
