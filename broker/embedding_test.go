package broker_test

import (
	"fmt"
	"log/slog"
	"net/http"
	"testing"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

func TestAnEmbeddedServiceServesHTTPAndNeedsNoListener(t *testing.T) {
	b, err := broker.Start(testbed.Config(t, "listeners: []\nhttp: {address: 127.0.0.1:0}"),
		slog.New(slog.DiscardHandler))
	expectEqual(t, "starting", err, nil)
	defer b.Close()
	expectEqual(t, "listeners", len(b.Addrs()), 0)

	defer http.DefaultClient.CloseIdleConnections()
	answer, err := http.Get("http://" + b.HTTPAddr().String() + "/readyz")
	expectEqual(t, "asking", err, nil)
	defer answer.Body.Close()
	expectEqual(t, "the status", answer.StatusCode, http.StatusOK)
}

func TestAClientInTheProcessHasItsUsersGrantsAndNoPassword(t *testing.T) {
	b := testbed.Start(t, `users: [{name: gw, password_hash: "`+testbed.Hash("x")+
		`", publish: [door], receive: [door]}]`)
	_, err := client.Connect(t.Context(), client.Options{Dial: b.Broker.Dial})
	expectEqual(t, "a nameless client is refused", err != nil, true)
	c, err := client.Connect(t.Context(), client.Options{Dial: b.Broker.Dial, Username: "gw"})
	expectEqual(t, "connecting", err, nil)
	defer c.Close()

	_, err = c.Arm(t.Context(), client.Request{Filters: []string{"safe"}})
	expectEqual(t, "a wait without a grant is refused", err != nil, true)
	w, err := c.Arm(t.Context(), client.Request{Filters: []string{"door"}})
	expectEqual(t, "arming", err, nil)
	expectEqual(t, "publishing", c.PublishRaw(t.Context(), "door", []byte("open"), false), nil)
	reply, err := w.Next(t.Context())
	expectEqual(t, "the outcome", fmt.Sprint(reply.Value, err), "[open] <nil>")
}
