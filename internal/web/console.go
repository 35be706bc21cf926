package web

import (
	"cmp"
	"embed"
	"net/http"
	"time"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

//go:embed console
var consoleFiles embed.FS

func consoleFile(x *exchange) {
	http.ServeFileFS(x.response, x.Request, consoleFiles, "console/"+cmp.Or(x.PathValue("file"), "page.html"))
}

// state is what the console draws. It is no part of the protocol.
type state struct {
	wire.Listing
	User     string                 `json:"user"`
	Messages int64                  `json:"messages"`
	Outcomes map[wire.Status]uint64 `json:"outcomes"`
	Recent   []wire.Outcome         `json:"recent"`
	Took     wire.Seconds           `json:"took"` // to find the waits
}

func (s *Server) consoleState(x *exchange) {
	l, ok := x.list()
	if !ok {
		return
	}
	outcomes := map[wire.Status]uint64{}
	for i, h := range s.waiter.Outcomes() {
		outcomes[stats.Endings[i]] = h.Count
	}
	began := time.Now()
	listing := s.waiter.List(x.Context(), x.user, l)
	x.done("", state{
		Listing: listing, Took: wire.InSeconds(time.Since(began)),
		User: x.user, Messages: x.stats.Messages.Load(), Outcomes: outcomes, Recent: s.waiter.Recent(x.user),
	})
}
