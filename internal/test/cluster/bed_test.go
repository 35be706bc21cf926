package cluster

import (
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/attesa-mqtt/attesa/broker/upstream"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/peers"
)

// pause is how long to wait before trying again.
const pause = 100 * time.Millisecond

// A node is one nats-server, for what needs no cluster.
type node struct {
	peers.Node
	t       *testing.T
	waiters int
}

func startNode(t *testing.T) *node {
	t.Parallel()
	return &node{Node: peers.StartNATS(t, ""), t: t}
}

// A waiter runs in this process. Its links to JetStream and to MQTT can be cut, each by itself.
type waiter struct {
	*upstream.Broker
	t    *testing.T
	log  *testbed.Log
	link *testbed.Relay
	mqtt *testbed.Relay
}

// start gives each waiter a client id of its own, so that none cuts another off.
func (n *node) start() *waiter {
	n.t.Helper()
	n.waiters++
	link, broker := testbed.NewRelay(n.t, n.NATS), testbed.NewRelay(n.t, n.Address)
	w := n.launch(fmt.Sprintf(`
http: {address: "127.0.0.1:0"}
upstream:
  url: tcp://%s
  client_id: waiter%d
  subscribe: [plant]
  publish: [plant]
  jetstream: {url: "nats://%s", replicas: 1, lease: 500ms}
`, broker.Address, n.waiters, link.Address))
	w.link, w.mqtt = link, broker
	n.t.Cleanup(link.Up)
	return w
}

// launch starts a waiter of any configuration.
func (n *node) launch(text string) *waiter {
	n.t.Helper()
	cfg, err := config.Parse("attesa.yaml", []byte(text), config.Overrides{})
	check(n.t, err)
	w := &waiter{t: n.t, log: &testbed.Log{}}
	w.Broker, err = upstream.Start(cfg, slog.New(slog.NewTextHandler(w.log, nil)))
	check(n.t, err)
	n.t.Cleanup(func() {
		_ = w.Close() // a test that cares has closed it
		if n.t.Failed() {
			n.t.Logf("a waiter's log:\n%s", w.log)
		}
	})
	return w
}

// serve starts a waiter, and returns once it is online.
func (n *node) serve() *waiter {
	n.t.Helper()
	w := n.start()
	w.log.Await(n.t, "msg=online")
	return w
}

// http returns the status and body of a GET or, with a body, a POST.
func (w *waiter) http(path, body string) (status int, text string) {
	w.t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequest(method, "http://"+w.HTTPAddr().String()+path, strings.NewReader(body))
	check(w.t, err)
	request.Header.Set("Content-Type", "application/json")
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	check(w.t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	check(w.t, err)
	return response.StatusCode, string(answer)
}

// A requester speaks the protocol itself, so that a test sees every reply.
type requester struct {
	*mqtt.Client
	replyTo string
}

func (n *node) requester(name string) *requester {
	r := &requester{n.Dial(n.t, mqtt.Options{ClientID: name}), "attesa/reply/" + name}
	r.Subscribe(r.replyTo, 0)
	return r
}

func (r *requester) ask(op, fields string, args ...any) *requester {
	r.Publish("attesa/"+op, fmt.Sprintf(`{"reply_to":%q,%s}`, r.replyTo, fmt.Sprintf(fields, args...)))
	return r
}

func (r *requester) durable(id, filter string) *requester {
	return r.ask("wait", `"id":%q,"message_class":%q,"durable":true,"ack":true`, id, filter)
}

func connectJetStream(t testing.TB, addresses ...string) jetstream.JetStream {
	t.Helper()
	conn, err := nats.Connect(strings.Join(addresses, ","), nats.MaxReconnects(-1), nats.IgnoreDiscoveredServers(),
		nats.ReconnectWait(pause), nats.PingInterval(10*pause))
	check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	return js
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
