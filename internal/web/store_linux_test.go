package web_test

import (
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAFailingStoreShowsAndLosesNoOutcome(t *testing.T) {
	server := testbed.Serve(t, testbed.Listen, "--http=127.0.0.1:0", "--data-dir", t.TempDir())
	s := site{t: t, url: server.Log.Await(t, `url=(http://\S+)\n`)[1], client: &http.Client{Timeout: mqtt.Patience}}
	wait := s.armed(`"id":"a","message_class":"job","durable":true`)
	plain := s.armed(`"id":"p","message_class":"door","durable":true`)

	var room unix.Rlimit
	must(t, unix.Prlimit(server.Pid, unix.RLIMIT_FSIZE, nil, &room))
	// as on a full disk, even for root
	must(t, unix.Prlimit(server.Pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Max: room.Max}, nil))
	for _, query := range []string{"message_class=job", "topic=door"} {
		if reason := s.post("/v1/publish?"+query, "done").code(503).line().Get("reason").Str; !strings.Contains(reason,
			"took effect") {
			t.Errorf("the reason is %q", reason)
		}
	}
	s.post("/v1/wait", `{"id":"b","message_class":"job","durable":true}`).rejected(429,
		"limit", "data_dir cannot be written")
	s.get("/readyz").code(200).has(`{"store":"failing"}`)
	s.measures("store_healthy 0")
	status := testbed.Run(t, exec.Command(testbed.Binary(t),
		"status", "--broker", server.URL, "--connect-timeout", "1m"))
	status.Log.Await(t, "data_dir cannot be written")
	if status.Wait() != 3 {
		t.Errorf("status exits with %d", status.Wait())
	}

	must(t, unix.Prlimit(server.Pid, unix.RLIMIT_FSIZE, &room, nil))
	wait.has(`{"status":"matched","value":["done"]}`).ends()
	plain.has(`{"status":"matched","value":["done"]}`).ends()
}
