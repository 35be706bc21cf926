package peers

import (
	"fmt"
	"os/exec"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// StartNATS starts one nats-server that speaks MQTT, with more settings for its JetStream.
func StartNATS(t testing.TB, jetstream string) Node {
	t.Helper()
	program, ports := testbed.Program(t, "nats-server"), freePorts(t, 2)
	conf := fmt.Sprintf(`server_name: single
listen: "127.0.0.1:%s"
mqtt { listen: "127.0.0.1:%s" }
jetstream {
store_dir: %q
%s
}
`, ports[0], ports[1], t.TempDir(), jetstream)
	process := testbed.Run(t, exec.Command(program, "-c", testbed.File(t, "nats.conf", conf)))
	process.Log.Await(t, "Server is ready")
	return Node{Process: process, Address: "127.0.0.1:" + ports[1], NATS: "127.0.0.1:" + ports[0]}
}
