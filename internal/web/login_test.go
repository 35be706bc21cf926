package web_test

import (
	"net/http"
	"testing"
)

func TestBearerServesWhereverBasicDoes(t *testing.T) {
	s := start(t, users("a:b c"))
	s.get("/metrics", "Authorization", "Bearer gw1:a:b c").code(200)
	s.send(http.MethodPost, "/v1/publish?message_class=office", "", "Authorization", "bearer  gw1:a:b c").rejected(403,
		"not_authorized", "office")
	s.get("/metrics", "Authorization", "Bearer gw1:a").rejected(401, "not_authorized", "wrong user name or password")
	s.get("/metrics", "Authorization", "Bearer secret").rejected(401, "not_authorized", "a colon")
}

func TestAListenersAnonymousUserIsNoLoginForHTTP(t *testing.T) {
	s := start(t, "listeners: [{address: 127.0.0.1:0, "+
		"anonymous_user: local}]\n"+users("secret")+`  - {name: local, publish: ["*"]}`)
	s.post("/v1/publish?topic=a", "").code(401)
	s.send(http.MethodPost, "/v1/publish?topic=a", "", "Authorization", "Bearer local:").code(401)
	s.send(http.MethodPost, "/v1/publish?topic=a", "", "Authorization", "Bearer :").code(401)
	s.post("/console/sign-in", `{"user":"local"}`).code(401)
}

// signIn returns the Authorization header of a new sign-in.
func (s site) signIn(user string) string {
	return "Console " + s.post("/console/sign-in", `{"user":"`+user+
		`","password":"secret"}`).code(200).line().Get("token").Str
}

func TestASignInLastsUntilSignOutOrANewPassword(t *testing.T) {
	s := start(t, users("secret"))
	first, second := s.signIn("gw1"), s.signIn("gw1")
	s.get("/console/state", "Authorization", first).code(200).has(`{"user":"gw1","admin":false}`)
	s.send(http.MethodPost, "/console/sign-out", "{}", "Authorization", first).code(200)
	s.get("/console/state", "Authorization", first, "X-Requested-With", "console").code(401).header("WWW-Authenticate",
		`Bearer realm="attesa"`)
	s.get("/console/state", "Authorization", second).code(200)
	s.reload(users("changed"))
	s.get("/console/state", "Authorization", second).rejected(401, "not_authorized", "password has changed")
}

func TestAUsersSignInsAreBoundedAndEndNobodyElses(t *testing.T) {
	s := start(t, users("secret"))
	boss := s.signIn("boss")
	oldest := s.signIn("gw1")
	used := s.signIn("gw1")
	for range 40 {
		s.signIn("gw1")
		s.get("/console/state", "Authorization", used).code(200)
	}
	s.get("/console/state", "Authorization", oldest).code(401)
	s.get("/console/state", "Authorization", boss).code(200)
}

func TestNobodySignsInBeforeThereAreUsers(t *testing.T) {
	start(t, "").post("/console/sign-in", `{"user":"boss","password":"any"}`).rejected(400, "bad_request", "no users")
}
