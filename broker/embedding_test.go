package broker_test

import (
	"log/slog"
	"net/http"
	"testing"

	"github.com/attesa-mqtt/attesa/broker"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestAnEmbeddedServiceServesHTTPAndNeedsNoListener(t *testing.T) {
	b, err := broker.Start(testbed.Config(t, "listeners: []\nhttp: {address: 127.0.0.1:0}"), slog.New(slog.DiscardHandler))
	expectEqual(t, "starting", err, nil)
	defer b.Close()
	expectEqual(t, "listeners", len(b.Addrs()), 0)

	defer http.DefaultClient.CloseIdleConnections()
	answer, err := http.Get("http://" + b.HTTPAddr().String() + "/readyz")
	expectEqual(t, "asking", err, nil)
	defer answer.Body.Close()
	expectEqual(t, "the status", answer.StatusCode, http.StatusOK)
}
