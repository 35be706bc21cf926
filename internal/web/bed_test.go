package web_test

import (
	"bufio"
	"context"
	"encoding/json"
	"flag"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"go.uber.org/goleak"

	"github.com/attesa-mqtt/attesa/internal/service"
	"github.com/attesa-mqtt/attesa/internal/test/jsonpath"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/web"
	"github.com/attesa-mqtt/attesa/waiter"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(suite{m}) }

// A suite ends the browser that its tests share before leaks are looked for.
type suite struct{ *testing.M }

func (s suite) Run() int {
	defer func() { chromium.quit() }()
	// A page mostly waits for its next refresh, so more can run than there are cores.
	// Run parses the command line after this, so -parallel still has its say.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	return s.M.Run()
}

// A site is a server on a free port, as one user sees it.
type site struct {
	*web.Server
	t      testing.TB
	broker *testbed.Broker // nil upstream
	waiter *waiter.Waiter
	url    string
	stop   func()
	client *http.Client

	user, password string
}

func withHTTP(yaml string) string {
	if strings.Contains(yaml, "http: {") {
		return yaml
	}
	return "http: {address: 127.0.0.1:0}\n" + yaml
}

func start(t testing.TB, yaml string) site {
	t.Helper()
	b := testbed.Start(t, withHTTP(yaml))
	s := serve(t, b)
	s.broker = b
	return s
}

func serve(t testing.TB, b service.Runner) site {
	t.Helper()
	w := service.Of(b).Waiter
	server := service.Of(b).HTTP.(*web.Server)
	client := &http.Client{Transport: &http.Transport{}, Timeout: mqtt.Patience}
	stop := sync.OnceFunc(func() {
		w.Suspend()
		if err := server.Close(); err != nil {
			t.Errorf("closing: %v", err)
		}
	})
	t.Cleanup(func() { client.CloseIdleConnections(); stop() })
	return site{Server: server, t: t, waiter: w, url: "http://" + server.Addr().String(), stop: stop, client: client}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// users has an admin who may receive less than gw1, and one who may do nothing.
func users(gw1Password string) string {
	hash := testbed.Hash("secret")
	return `users:
  - {name: gw1, password_hash: "` + testbed.Hash(gw1Password) + `", publish: [plant], receive: [plant]}
  - {name: boss, password_hash: "` + hash + `", publish: ["*"], receive: [plant.public], admin: true}
  - {name: guest, password_hash: "` + hash + `"}
`
}

func (s site) as(user string) site {
	s.user, s.password = user, "secret"
	return s
}

func (s site) reload(yaml string) {
	cfg := testbed.Config(s.t, withHTTP(yaml))
	s.broker.Reload(cfg)
}

func (s site) awaitPending(n int) {
	s.t.Helper()
	testbed.Eventually(s.t, "the expected number of waits is pending",
		func() bool { return s.waiter.Size().Pending == n })
}

// A response is read line by line, as it comes.
type response struct {
	t      testing.TB
	hangUp func()
	await  func() (*http.Response, error)
	lines  *bufio.Reader
}

// send returns at once. headers are names and values in turn.
func (s site) send(method, path, body string, headers ...string) *response {
	ctx, cancel := context.WithCancel(s.t.Context())
	request, err := http.NewRequestWithContext(ctx, method, s.url+path, strings.NewReader(body))
	must(s.t, err)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Set(headers[i], headers[i+1])
	}
	request.Host = request.Header.Get("Host")
	if s.user != "" {
		request.SetBasicAuth(s.user, s.password)
	}
	r := &response{t: s.t, hangUp: cancel}
	//nolint:bodyclose // the context closes it
	r.await = sync.OnceValues(func() (*http.Response, error) { return s.client.Do(request) })
	//nolint:errcheck // head reports it
	go r.await()
	return r
}

func (s site) post(path, body string) *response { return s.send(http.MethodPost, path, body) }

func (s site) get(path string, headers ...string) *response {
	return s.send(http.MethodGet, path, "", headers...)
}

// armed sends a wait that asks for an ack, and reads that.
func (s site) armed(fields string) *response {
	s.t.Helper()
	return s.post("/v1/wait", `{"ack":true,`+fields+`}`).code(200).has(`{"status":"armed"}`)
}

// head waits for the status and the headers.
func (r *response) head() (int, http.Header) {
	r.t.Helper()
	got, err := r.await() //nolint:bodyclose // the context closes it
	must(r.t, err)
	if r.lines == nil {
		r.lines = bufio.NewReader(got.Body)
	}
	return got.StatusCode, got.Header
}

func (r *response) code(want int) *response {
	r.t.Helper()
	if code, _ := r.head(); code != want {
		r.t.Fatalf("status %d, want %d: %s", code, want, r.rest())
	}
	return r
}

func (r *response) header(name, want string) *response {
	r.t.Helper()
	if _, header := r.head(); header.Get(name) != want {
		r.t.Errorf("%s is %q, want %q", name, header.Get(name), want)
	}
	return r
}

func (r *response) line() jsonpath.Result {
	r.t.Helper()
	r.head()
	line, err := r.lines.ReadString('\n')
	if err != nil || !json.Valid([]byte(line)) {
		r.t.Fatalf("read %q, %v; want a line of JSON", line, err)
	}
	return jsonpath.Parse(line)
}

// has requires a next line with these values at these paths. Null means absent.
func (r *response) has(fields string) *response {
	r.t.Helper()
	line, wanted := r.line(), jsonpath.Parse(fields)
	if !wanted.Exists() {
		r.t.Fatalf("%s is not JSON", fields)
	}
	for path, want := range wanted.Members {
		if got := line.Get(path); !got.Equal(want) {
			r.t.Errorf("%s is %s, want %s, in %.600s", path, got.Raw, want.Raw, line.Raw)
		}
	}
	return r
}

func (r *response) rest() string {
	r.t.Helper()
	r.head()
	text, err := io.ReadAll(r.lines)
	must(r.t, err)
	return string(text)
}

func (r *response) ends() {
	r.t.Helper()
	if rest := r.rest(); rest != "" {
		r.t.Errorf("the response goes on: %.200s", rest)
	}
}

// rejected requires a rejection whose message contains hint.
func (r *response) rejected(status int, code, hint string) {
	r.t.Helper()
	if line := r.code(status).line(); line.Get("error.code").Str != code ||
		!strings.Contains(line.Get("error.message").Str, hint) {
		r.t.Errorf("got %s, want %s and %q", line.Raw, code, hint)
	}
}
