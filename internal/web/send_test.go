package web_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestOneRequestSendsAndWaits(t *testing.T) {
	s := start(t, "limits: {max_request_size: 1KiB}")
	device := s.armed(`"message_class":"cmnd/fill","select":["job"]`)
	command := fmt.Sprintf(`{"job":42,"padding":%q}`, strings.Repeat("x", 2048))
	asking := s.post("/v1/wait", `{"message_class":"stat/fill","publish":{"topic":"cmnd/fill","payload":`+command+`}}`)
	device.has(`{"status":"matched","value":["42"]}`)
	s.post("/v1/publish", `{"topic":"stat/fill","payload":"full","expires":"1m"}`).
		has(
			`{"status":"published","matched":1}`)
	asking.code(http.StatusOK).has(`{"status":"matched","value":["full"]}`)

	s.post("/v1/publish", `{"topic":"cmnd/fill","payload":"late","holding":7}`).has(`{"status":"rejected"}`)
	s.post("/v1/wait", `{"message_class":"a","where":{".":"`+strings.Repeat("x", 2048)+`"}}`).
		rejected(http.StatusRequestEntityTooLarge, "limit", "max_request_size")
}
