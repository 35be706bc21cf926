package web

import (
	"cmp"
	"embed"
	"encoding/json"
	"net/http"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// consoleFiles say nothing of the service, so they need no login: one of them
// is the form that asks for it. What the page then asks is no part of the protocol.
//
//go:embed console
var consoleFiles embed.FS

func consoleFile(x *exchange) {
	http.ServeFileFS(x.response, x.Request, consoleFiles, "console/"+cmp.Or(x.PathValue("file"), "page.html"))
}

// decode reads a request of the page's, or else answers why not.
func (x *exchange) decode(request any) bool {
	body, ok := x.body(x.config.Limits.MaxRequestSize, "max_request_size")
	if !ok {
		return false
	}
	err := json.Unmarshal(body, request)
	if err != nil {
		x.reject(wire.Errorf(wire.BadRequest, "the request cannot be read (%v); load the page again", err))
	}
	return err == nil
}

// A state is quick to find, however much the service holds. The page asks for
// it every second, and so notices a service that has stopped answering.
type state struct {
	Service      wire.Service           `json:"service"`
	User         string                 `json:"user"`
	Admin        bool                   `json:"admin"`
	Messages     int64                  `json:"messages"` // of the whole service
	Outcomes     map[wire.Status]uint64 `json:"outcomes"` // that the user may see
	Recent       []wire.Outcome         `json:"recent"`
	Damage       string                 `json:"damage,omitempty"` // what it has cost the store
	Certificates []certificateWarning   `json:"certificates,omitempty"`
}

// A certificateWarning is judged here, since the browser's clock may differ.
type certificateWarning struct {
	Key     string `json:"key"`
	Warning string `json:"warning"`
	Expired bool   `json:"expired"`
}

func (s *Server) consoleState(x *exchange) {
	recent, totals := s.waiter.Inspect(x.user).Recent()
	answer := state{
		Service: s.waiter.Service(x.user), User: x.user, Admin: s.waiter.Settings().Access.Rights(x.user).Admin(),
		Messages: x.stats.Messages.Load(), Outcomes: totals, Recent: recent,
	}
	if damage := answer.Service.Damage; damage != nil {
		answer.Damage = damage.String()
	}
	now := time.Now()
	for _, c := range answer.Service.Certificates {
		if warning := c.Warning(now); warning != "" {
			answer.Certificates = append(answer.Certificates, certificateWarning{c.Key, warning, c.Expired(now)})
		}
	}
	x.done("", answer)
}
