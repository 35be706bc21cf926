package web

import (
	"crypto/rand"
	"crypto/sha256"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/access"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// consoleScheme marks a sign-in's token in the Authorization header. A cookie
	// would also go to every other service on the same host.
	consoleScheme = "console"
	// maxSignIns is for one user. Past it, the one that was used longest ago ends.
	maxSignIns = 32
	// signInIdle ends a sign-in whose page has been closed or hidden.
	signInIdle = 24 * time.Hour
)

// signIns let the console keep a token instead of a password. They end with the process.
type signIns struct {
	mu      sync.Mutex
	byToken map[tokenDigest]*signIn
}

// A tokenDigest is looked up in place of a token, so that timing tells nothing.
type tokenDigest = [sha256.Size]byte

type signIn struct {
	login
	used    time.Time
	revoked bool // and kept, so that each of the page's open requests is told why
}

func (ss *signIns) begin(l login) (token string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	var own []tokenDigest
	for digest, s := range ss.byToken {
		if time.Since(s.used) > signInIdle {
			delete(ss.byToken, digest)
		} else if s.user == l.user {
			own = append(own, digest)
		}
	}
	if len(own) >= maxSignIns {
		delete(ss.byToken, slices.MinFunc(own, func(a, b tokenDigest) int {
			return ss.byToken[a].used.Compare(ss.byToken[b].used)
		}))
	}
	token = rand.Text()
	ss.byToken[sha256.Sum256([]byte(token))] = &signIn{login: l, used: time.Now()}
	return token
}

// use returns whose a token is, or else why its sign-in has ended.
func (ss *signIns) use(token string, policy *access.Policy) (login, *wire.Error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byToken[sha256.Sum256([]byte(token))]
	if s == nil || time.Since(s.used) > signInIdle {
		return login{}, wire.Errorf(wire.NotAuthorized, "the service has restarted, or this page was not used for long")
	}
	s.revoked = s.revoked || !s.holds(policy)
	if s.revoked {
		return login{}, wire.Errorf(wire.NotAuthorized, "your password has changed, or your user is no longer listed")
	}
	s.used = time.Now()
	return s.login, nil
}

// revoke ends the sign-ins that no longer hold, so that none serves a later user of the same name.
func (ss *signIns) revoke(policy *access.Policy) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.byToken {
		s.revoked = s.revoked || !s.holds(policy)
	}
}

func (ss *signIns) end(token string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	delete(ss.byToken, sha256.Sum256([]byte(token)))
}

func (s *Server) signIn(x *exchange) {
	if s.waiter.Settings().Access.Open() { // any name would pass, and each would keep its tokens
		x.reject(wire.Errorf(wire.BadRequest, "this service has no users, so it needs no sign-in; load the page again"))
		return
	}
	var form struct{ User, Password string }
	if x.decode(&form) && s.checkPassword(x, form.User, form.Password) {
		x.done("", map[string]string{"token": s.signIns.begin(x.login)})
	}
}

func (s *Server) signOut(x *exchange) {
	_, token := x.authorization()
	s.signIns.end(token)
	x.done("", struct{}{})
}

// checkSignIn accepts a token, or else answers why not.
func (s *Server) checkSignIn(x *exchange, token string) bool {
	var err *wire.Error
	x.login, err = s.signIns.use(token, s.waiter.Settings().Access)
	if err != nil {
		x.fail(http.StatusUnauthorized, err)
	}
	return err == nil
}
