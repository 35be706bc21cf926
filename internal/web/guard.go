package web

import (
	"cmp"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// contentPolicy lets the console use its own files, and nothing else.
const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard stands before every request, and keeps other sites' pages out.
func (s *Server) guard(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x, h := s.newExchange(w, r), w.Header()
		if !slices.Contains(messagePaths, r.URL.Path) {
			x.conn.handedOver()
		}
		x.allowReading()
		x.allowWriting()
		h.Set("Content-Security-Policy", contentPolicy)
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cache-Control", "no-store")
		h.Set("Vary", "Origin")

		origin := r.Header.Get("Origin")
		if slices.Contains(x.config.HTTP.Origins, origin) {
			h.Set("Access-Control-Allow-Origin", origin)
			if r.Method == http.MethodOptions {
				h.Set("Access-Control-Allow-Methods", "GET, POST")
				h.Set("Access-Control-Allow-Headers", "Authorization, Content-Type")
				h.Set("Access-Control-Max-Age", "600")
				w.WriteHeader(http.StatusNoContent)
				return
			}
		} else if fromAnotherSite(r) {
			s.refuse(x, stats.Connection, http.StatusForbidden,
				"a page of another origin may not use this service unless http.origins lists it")
			return
		}
		next.ServeHTTP(w, r)
	})
}

// fromAnotherSite reports whether a browser makes the request for a page that
// this server did not serve. Following a link to the console is not that.
func fromAnotherSite(r *http.Request) bool {
	switch r.Header.Get("Sec-Fetch-Site") {
	case "same-origin", "none":
		return false
	case "": // no browser, an old one, or plain HTTP beyond loopback
		origin := r.Header.Get("Origin")
		return origin != "" && !strings.EqualFold(origin, "https://"+r.Host) &&
			(r.TLS != nil || !strings.EqualFold(origin, "http://"+r.Host))
	}
	return r.Method != http.MethodGet || r.URL.Path != "/" || r.Header.Get("Sec-Fetch-Dest") != "document"
}

// privateSuffixes are of names that the public DNS never resolves.
var privateSuffixes = []string{".local", ".internal", ".home.arpa"}

// ownHost reports whether the request names this server in a way that a stranger
// cannot. A page whose own name has been made to resolve to this address is of
// the same origin as the console, and only that name gives it away.
func ownHost(r *http.Request, cfg *config.HTTP) bool {
	host := hostname("http://" + r.Host)
	if _, err := netip.ParseAddr(host); err == nil || host == "" ||
		host == "localhost" || host == hostname("http://"+cfg.Address) {
		return true
	}
	if slices.ContainsFunc(cfg.Origins, func(origin string) bool { return hostname(origin) == host }) {
		return true
	}
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	return !local.IP.IsLoopback() &&
		(!strings.Contains(host, ".") || slices.ContainsFunc(privateSuffixes, func(s string) bool {
			return strings.HasSuffix(host, s)
		}))
}

func hostname(origin string) string {
	u, err := url.Parse(origin)
	if err != nil {
		return origin
	}
	return strings.ToLower(u.Hostname())
}

// atOwnHost keeps strangers' names from a service that has no passwords to keep
// their pages out. With TLS, such a name would not fit the certificate.
func (s *Server) atOwnHost(handle func(*exchange)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		x := s.newExchange(w, r)
		if s.waiter.Settings().Access.Open() && r.TLS == nil && !ownHost(r, x.config.HTTP) {
			s.refuse(x, stats.Connection, http.StatusForbidden, "without users, "+
				"this service answers only to its address; to use this host name, list its origin in http.origins")
			return
		}
		handle(x)
	})
}

func (s *Server) refuse(x *exchange, kind stats.Refusal, code int, reason string) {
	who := stats.Party{User: cmp.Or(x.user, x.claimed), LoggedIn: x.user != ""}
	who.Address, _ = netip.ParseAddrPort(x.RemoteAddr) // the listener is TCP
	x.stats.Refuse(kind, who, "over HTTP: "+reason)
	s.log.Warn("refused an HTTP request", "from", x.RemoteAddr, "reason", reason)
	x.fail(code, wire.Errorf(wire.NotAuthorized, "%s", reason))
}
