package web_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAPublishOverHTTPIsHeldForASlowReader(t *testing.T) {
	for _, query := range []string{"message_class=t", "topic=t"} {
		t.Run(query, func(t *testing.T) {
			t.Parallel()
			s := start(t, "limits: {max_queued_bytes_per_client: 256KiB}")
			s.broker.Dial(mqtt.Options{ManualAck: true}).Subscribe("#", 1)
			began := time.Now()
			response, err := s.client.Post(s.url+"/v1/publish?"+query, "text/plain",
				strings.NewReader(strings.Repeat("x", 80<<10)))
			must(t, err)
			must(t, response.Body.Close())
			if took := time.Since(began); response.StatusCode != http.StatusOK || took < 900*time.Millisecond {
				t.Errorf("got %s after %v", response.Status, took)
			}
		})
	}
}
