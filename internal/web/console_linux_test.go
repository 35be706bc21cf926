package web_test

import (
	"net/http"
	"syscall"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestConsoleDoubtsAServiceThatHasFrozen(t *testing.T) {
	b := openBrowser(t)
	server := testbed.Serve(t, testbed.Listen, "--http=127.0.0.1:0")
	s := site{t: t, url: server.Log.Await(t, `url=(http://\S+)\n`)[1], client: &http.Client{Timeout: mqtt.Patience}}
	wait := s.armed(`"id":"valve","message_class":"valve"`)
	b.open(s)
	b.shows("#tree", "valve")

	must(t, server.Signal(syscall.SIGSTOP))
	// The page's timers fire in their order however busy the machine is.
	b.eval(`void (window.healthLater = new Promise((done) => setTimeout(() ` +
		`=> done(document.getElementById("health").textContent), 5000)))`)
	b.try("valve", "open", "publish")
	b.shows("#answer", "No answer yet. The message may have been sent")
	b.expect(`healthLater`, "Stale")
	b.shows("#alarm", "This is what it said at")
	b.look("stale")

	must(t, server.Signal(syscall.SIGCONT))
	b.shows("#answer", "Published. It matched 1 wait.")
	wait.has(`{"value":["open"]}`)
	b.shows("#health", "Live")

	server.Kill()
	b.try("valve", "shut", "publish")
	b.shows("#answer", "The service did not answer. The message may have been sent")
}
