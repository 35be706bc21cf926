package web

import "cmp"

func (s *Server) topics(x *exchange) {
	request, queryErr := x.pageRequest()
	if t, err := x.parser().Topics(request); x.accepts(t.Envelope, cmp.Or(queryErr, err)) {
		x.done(t.ID, s.waiter.Inspect(x.user).Topics(t))
	}
}
