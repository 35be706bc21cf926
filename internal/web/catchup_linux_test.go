package web_test

// On Linux, what is written on loopback has arrived when the write returns.

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// A rawClient writes requests without waiting for their answers.
type rawClient struct {
	net.Conn
	t       *testing.T
	answers *bufio.Reader
}

func dialRaw(t *testing.T, s site) rawClient {
	c, err := net.Dial("tcp", s.Addr().String())
	must(t, err)
	t.Cleanup(func() { c.Close() })
	must(t, c.SetDeadline(time.Now().Add(3*mqtt.Patience)))
	return rawClient{c, t, bufio.NewReader(c)}
}

func (c rawClient) post(path, body string) {
	const request = "POST %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s"
	_, err := fmt.Fprintf(c, request, path, len(body), body)
	must(c.t, err)
}

func (c rawClient) readAnswer() {
	answer, err := http.ReadResponse(c.answers, nil)
	must(c.t, err)
	defer answer.Body.Close()
	_, err = io.Copy(io.Discard, answer.Body)
	must(c.t, err)
}

func TestNoClockRunsOutWhileAPublishOverHTTPIsUnread(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	device, kept := s.broker.Dial(mqtt.Options{}), dialRaw(t, s)
	device.Subscribe("attesa/reply/me", 0)
	const wait = `{"reply_to":"attesa/reply/me","message_class":"door","where":{".":{"contains":"open"}},` +
		`"retained":true,"for":0.001}`
	closing := fmt.Sprintf("%500000s", "closed") // which takes a while to read
	for round := range 12 {
		device.PublishMessage(mqtt.Message{Topic: "door", Payload: "open", Retain: true, QoS: 1})
		sender := kept
		if round%2 == 0 {
			sender = dialRaw(t, s)
		}
		if round%3 == 0 {
			sender.post("/v1/wait", fmt.Sprintf(`{"message_class":"never","timeout":0.01,`+
				`"publish":{"topic":"door","payload":%q,"retain":true}}`, closing))
		} else {
			sender.post("/v1/publish?topic=door&retain=true", closing)
		}
		device.Publish("attesa/wait", wait)
		sender.readAnswer()
		device.Publish("attesa/cancel", `{"reply_to":"attesa/reply/me"}`)
		device.Expect("cancelled")
	}
}

func TestAnUnfinishedRequestHoldsNoClockForLong(t *testing.T) {
	t.Parallel()
	s := start(t, "")
	for _, start := range []string{
		"",
		"POST /v1/publish?topic=door HTTP/1.1\r\n",
		"POST /v1/publish?topic=door HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\nhalf",
	} {
		_, err := io.WriteString(dialRaw(t, s), start)
		must(t, err)
	}
	s.post("/v1/wait", `{"message_class":"door","silent":0.001}`).code(200).has(`{"status":"matched"}`)
}
