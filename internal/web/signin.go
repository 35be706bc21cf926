package web

import (
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"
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
	name  string // the start of its token, which serves only to end it
	used  time.Time
	ended string // why, if it has. It is kept, so that each page that has its token is told
}

// Why a sign-in has ended.
const (
	endedUnknown = "the service has restarted, or this page was not used for long"
	endedRevoked = "your password has changed, or your user is no longer listed"
	endedByUser  = "Sign out was pressed in another tab"
	endedByNewer = "your user has signed in on too many other pages"
)

func (ss *signIns) begin(l login) (token string) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	var live, ended []tokenDigest
	for digest, s := range ss.byToken {
		switch {
		case time.Since(s.used) > signInIdle:
			delete(ss.byToken, digest)
		case s.user != l.user:
		case s.ended == "":
			live = append(live, digest)
		default:
			ended = append(ended, digest)
		}
	}
	byUse := func(a, b tokenDigest) int { return ss.byToken[a].used.Compare(ss.byToken[b].used) }
	if len(live) >= maxSignIns {
		ss.byToken[slices.MinFunc(live, byUse)].ended = endedByNewer
	}
	if len(ended) >= maxSignIns {
		delete(ss.byToken, slices.MinFunc(ended, byUse))
	}
	name := rand.Text()
	token = name + "." + rand.Text()
	ss.byToken[sha256.Sum256([]byte(token))] = &signIn{login: l, name: name, used: time.Now()}
	return token
}

// use returns whose a token is, or else why its sign-in has ended.
func (ss *signIns) use(token string, policy *access.Policy) (login, *wire.Error) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	s := ss.byToken[sha256.Sum256([]byte(token))]
	if s == nil || time.Since(s.used) > signInIdle {
		return login{}, wire.Errorf(wire.NotAuthorized, endedUnknown)
	}
	s.endUnlessItHolds(policy)
	if s.ended != "" {
		return login{}, wire.Errorf(wire.NotAuthorized, "%s", s.ended)
	}
	s.used = time.Now()
	return s.login, nil
}

func (s *signIn) endUnlessItHolds(policy *access.Policy) {
	if s.ended == "" && !s.holds(policy) {
		s.ended = endedRevoked
	}
}

// revoke ends the sign-ins that no longer hold, so that none serves a later user of the same name.
func (ss *signIns) revoke(policy *access.Policy) {
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.byToken {
		s.endUnlessItHolds(policy)
	}
}

// end takes a token or only its name. A page that signs out while it cannot reach the
// service keeps the name to try again with, and so holds nothing that signs anyone in.
func (ss *signIns) end(token string) {
	name, _, _ := strings.Cut(token, ".")
	ss.mu.Lock()
	defer ss.mu.Unlock()
	for _, s := range ss.byToken {
		if subtle.ConstantTimeCompare([]byte(s.name), []byte(name)) == 1 {
			s.ended = endedByUser
		}
	}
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
