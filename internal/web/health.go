package web

import (
	"net/http"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// healthz succeeds while the waiter answers at all. A failing store does not
// fail it: a restart would lose the outcomes that are yet to be written.
func (s *Server) healthz(w http.ResponseWriter, r *http.Request) {
	s.newExchange(w, r).respond(http.StatusOK, healthOf(s.waiter.Service("")))
}

// readyz succeeds while a wait can be armed.
func (s *Server) readyz(w http.ResponseWriter, r *http.Request) {
	service, code := s.waiter.Service(""), http.StatusOK
	if !service.Ready {
		code = http.StatusServiceUnavailable
	}
	s.newExchange(w, r).respond(code, healthOf(service))
}

// healthOf is what anyone may know, without logging in.
func healthOf(service wire.Service) wire.Payload {
	service.Pending, service.Certificates = nil, nil
	return wire.Payload{Before: wire.JSON(service)}
}
