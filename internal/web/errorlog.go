package web

// This file passes what net/http logs to the service's log.

import (
	"errors"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/certs"
)

// An errorLog is given one line at a time. Most are strangers' failed handshakes, and of no interest.
type errorLog struct{ server *Server }

func (l errorLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if advised := certs.AdviseOnCiphers(errors.New(text), l.server.settings.Load().HTTP.TLS); advised != nil {
		l.server.log.Warn("refused an HTTP connection", "reason", advised)
	} else {
		l.server.log.Debug(text)
	}
	return len(line), nil
}
