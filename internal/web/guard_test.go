package web_test

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// privateRoutes are all that say or change anything.
var privateRoutes = []string{
	"GET /metrics", "GET /v1/waits", "GET /v1/topics", "GET /v1/clients", "GET /v1/publish",
	"POST /v1/wait", "POST /v1/publish", "POST /v1/cancel", "POST /v1/explain", "POST /v1/disconnect",
	"GET /console/state", "POST /console/view", "POST /console/cancel",
	"POST /console/explain", "POST /console/publish",
	"POST /console/client", "POST /console/queue", "POST /console/example",
}

func TestWithUsersAllButHealthAndThePageNeedsALogin(t *testing.T) {
	s := start(t, users("secret"))
	wrong := s.as("gw1")
	wrong.password = "guess"
	var guesses []*response // each takes a while
	for _, route := range privateRoutes {
		method, path, _ := strings.Cut(route, " ")
		s.send(method, path, "").header("WWW-Authenticate", `Basic realm="attesa", charset="UTF-8"`).rejected(401,
			"not_authorized", "log in")
		guesses = append(guesses, wrong.send(method, path, ""))
	}
	for _, guess := range guesses {
		guess.rejected(401, "not_authorized", "wrong user name or password")
	}
	s.as("nobody").get("/metrics").code(401)
	s.as("guest").get("/metrics").code(200)
	s.get("/healthz").code(200).has(`{"pending":null}`)
	s.get("/readyz").code(200)
	s.get("/").code(200)
}

func TestEveryRouteFollowsTheRulesOnOrigins(t *testing.T) {
	s := start(t, "")
	for _, route := range append([]string{"POST /console/sign-in", "POST /console/sign-out", "GET /console/main.js"},
		privateRoutes...) {
		method, path, _ := strings.Cut(route, " ")
		s.send(method, path, "{}", "Origin", "https://other.example").rejected(403, "not_authorized", "another origin")
		s.send(method, path, "{}", "Host", "rebound.example").rejected(403, "not_authorized", "host name")
	}
}

func TestGrantsApply(t *testing.T) {
	s := start(t, users("secret"))
	gw1, boss, guest := s.as("gw1"), s.as("boss"), s.as("guest")
	gw1.post("/v1/wait", `{"message_class":"office"}`).rejected(403, "not_authorized", "office")
	gw1.post("/v1/publish?message_class=office", "").rejected(403, "not_authorized", "office")

	wait := gw1.armed(`"id":"a","message_class":"plant"`)
	guest.get("/v1/waits").has(`{"waits":[],"service.pending":null}`)
	guest.post("/v1/explain", `{"topic":"plant"}`).has(`{"considered":0,"may_not_publish":["plant"]}`)
	guest.post("/v1/cancel", `{"id":"a"}`).has(`{"cancelled":0}`)
	topic := boss.get("/v1/waits").line().Get("waits.0.reply_to").Raw
	for _, field := range []string{"reply_to", "target"} {
		guest.post("/v1/cancel", `{"id":"a","`+field+`":`+topic+`}`).rejected(403, "not_authorized", "reply topics")
	}
	boss.post("/v1/cancel", `{"id":"a","reply_to":`+topic+`}`).has(`{"cancelled":1}`)
	wait.has(`{"status":"cancelled"}`)

	gw1.armed(`"id":"b","message_class":"plant"`)
	gw1.post("/v1/publish?message_class=plant.recipe", "saffron").has(`{"matched":1}`)
	gw1.get("/console/state").has(`{"recent.#.id":["b","a"],` +
		`"recent.0.subjects.0.class":"plant.recipe","recent.0.subjects.0.value":["saffron"]}`)
	boss.get("/console/state").has(`{"recent.#.id":["b","a"],` +
		`"recent.0.subjects.0.class":null,"recent.0.subjects.0.value":null}`)
	guest.get("/console/state").has(`{"recent":[]}`)
}

func TestANewPasswordEndsTheOldOnesWaits(t *testing.T) {
	before := users("secret")
	s := start(t, before)
	stays, goes := s.as("boss").armed(`"message_class":"plant"`), s.as("gw1").armed(`"message_class":"plant"`)
	_, others, _ := strings.Cut(before, "  - {name: boss")
	gw1, _, _ := strings.Cut(users("changed"), "  - {name: boss")
	s.reload(gw1 + "  - {name: boss" + others)
	goes.has(`{"status":"rejected","error.code":"not_authorized"}`).ends()
	s.as("gw1").get("/v1/waits").code(401)
	s.as("boss").post("/v1/publish?message_class=plant.public", "").code(200)
	stays.has(`{"status":"matched"}`)
}

func TestOnlyListedOriginsAreServed(t *testing.T) {
	const listed, other = "https://hmi.example", "https://other.example"
	s := start(t, "http: {address: 127.0.0.1:0, origins: ["+listed+"]}")
	publish := func(headers ...string) *response {
		return s.send(http.MethodPost, "/v1/publish", `{"message_class":"a"}`, headers...)
	}
	for _, headers := range [][]string{
		{"Origin", other}, {"Origin", "null"}, {"Origin", "http://127.0.0.1:1"}, {"Origin", listed + ".other.example"},
		{"Sec-Fetch-Site", "cross-site"}, {"Sec-Fetch-Site", "same-site", "Sec-Fetch-Dest", "document"},
	} {
		publish(headers...).header("Access-Control-Allow-Origin", "").rejected(403, "not_authorized", "http.origins")
		s.get("/v1/waits", headers...).code(403)
	}
	s.send(http.MethodOptions, "/v1/wait", "", "Origin", other).code(403)
	if n := s.waiter.Stats().Messages.Load(); n != 0 {
		t.Fatalf("%d refused messages were published", n)
	}
	s.get("/", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "document").code(200)
	s.get("/", "Sec-Fetch-Site", "cross-site", "Sec-Fetch-Dest", "iframe").code(403)
	publish("Origin", s.url).code(200)
	publish("Origin", listed, "Sec-Fetch-Site", "cross-site").code(200).header("Access-Control-Allow-Origin", listed)
	s.send(http.MethodOptions, "/v1/wait", "", "Origin", listed).code(204).header("Access-Control-Allow-Headers",
		"Authorization, Content-Type")

	s.reload("http: {address: 127.0.0.1:0, origins: [" + other + "]}")
	publish("Origin", listed).code(403)
	publish("Origin", other).code(200)
}

func TestWithoutUsersAStrangersHostNameIsRefused(t *testing.T) {
	s := start(t, "http: {address: 127.0.0.1:0, origins: [https://hmi.example]}")
	for host, code := range map[string]int{
		"localhost:8080": 200, "LOCALHOST": 200, "[::1]:8080": 200, "hmi.example": 200,
		"rebound.example:8080":      403,
		"localhost.rebound.example": 403,
		"127.0.0.1.rebound.example": 403,
		"gateway":                   403,
		"gateway.local":             403,
	} {
		s.get("/v1/waits", "Host", host, "Origin", "http://"+host).code(code)
	}
	start(t, users("secret")).as("gw1").get("/v1/waits", "Host", "gateway.example").code(200)
}

// certificate returns the YAML for HTTP with a new certificate, and a client that trusts only that.
func certificate(t *testing.T) (string, *http.Client) {
	ca := testbed.Authority(t)
	return fmt.Sprintf("http: {address: 127.0.0.1:0, tls: {cert: %q, key: %[1]q}}", ca.Issue("server").File),
		&http.Client{
			Transport: &http.Transport{TLSClientConfig: ca.Client(nil), DisableKeepAlives: true},
			Timeout:   mqtt.Patience,
		}
}

func TestAReloadChangesTheCertificateAndKeepsWaits(t *testing.T) {
	yaml, client := certificate(t)
	s := start(t, yaml)
	s.url, s.client = "https://"+s.Addr().String(), client
	wait := s.armed(`"message_class":"a"`)
	s.get("/v1/waits", "Origin", "http://"+s.Addr().String()).code(403)
	yaml, s.client = certificate(t)
	s.reload(yaml)
	s.post("/v1/publish", `{"message_class":"a"}`).code(200)
	wait.has(`{"status":"matched"}`)
}

func TestTheLogNamesTheKeyThatAnOldClientNeeds(t *testing.T) {
	yaml, client := certificate(t)
	s := start(t, yaml)
	old := client.Transport.(*http.Transport).TLSClientConfig
	old.MaxVersion, old.CipherSuites = tls.VersionTLS12, []uint16{tls.TLS_RSA_WITH_AES_128_CBC_SHA}
	if conn, err := tls.Dial("tcp", s.Addr().String(), old); err == nil {
		_ = conn.Close()
		t.Fatal("it was let in")
	}
	s.broker.Log.Await(t, "WARN.*tls.legacy_ciphers")
}

// untilClosed sends text on a new connection, and returns all that comes back.
func (s site) untilClosed(text string) string {
	conn, err := net.Dial("tcp", s.Addr().String())
	must(s.t, err)
	defer conn.Close()
	must(s.t, conn.SetDeadline(time.Now().Add(mqtt.Patience)))
	_, err = io.WriteString(conn, text)
	must(s.t, err)
	answer, err := io.ReadAll(conn)
	must(s.t, err)
	return string(answer)
}

func TestASilentClientIsDisconnected(t *testing.T) {
	s := start(t, "limits: {connect_timeout: 1s, stall_timeout: 1s}")
	s.untilClosed("")
	if got := s.untilClosed("POST /v1/wait HTTP/1.1\r\nHost: localhost\r\n" +
		"Content-Length: 9\r\n\r\n{"); !strings.Contains(got, "limits.stall_timeout") {
		t.Errorf("got %q", got)
	}
}

func TestConnectionsAreLimited(t *testing.T) {
	s := start(t, "limits: {max_connections: 1, connect_timeout: 1h}")
	wait := s.armed(`"message_class":"a"`)
	s.untilClosed("")
	s.broker.Log.Await(t, "refused an HTTP connection over limits.max_connections")
	s.broker.Dial(mqtt.Options{}).Publish("a", "")
	wait.has(`{"status":"matched"}`)
}
