package peers

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// StartMosquittoFrom starts one from a test's own files, among them a
// mosquitto.conf, in their directory. In the files {dir} is that directory, and
// {port1} and {port2} are free ports, whose addresses it returns.
func StartMosquittoFrom(t testing.TB, files map[string]string) (m *Mosquitto, addresses []string) {
	t.Helper()
	ports := freePorts(t, 2)
	addresses = []string{"127.0.0.1:" + ports[0], "127.0.0.1:" + ports[1]}
	m = &Mosquitto{site: site{t.TempDir()}, Address: addresses[0]}
	check(t, os.Chmod(filepath.Dir(m.dir), 0o755)) // under root, Mosquitto becomes its own user
	replacer := strings.NewReplacer("{dir}", m.dir, "{port1}", ports[0], "{port2}", ports[1])
	for name, text := range files {
		check(t, os.MkdirAll(filepath.Dir(m.File(name)), 0o755))
		m.write(t, name, replacer.Replace(text))
	}
	cmd := exec.Command(testbed.Program(t, "mosquitto"), "-c", "mosquitto.conf")
	cmd.Dir = m.dir
	m.Process = testbed.Run(t, cmd)
	m.Log.Await(t, `mosquitto version \S+ running`)
	return m, addresses
}
