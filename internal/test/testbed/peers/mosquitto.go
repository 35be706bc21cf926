package peers

import (
	"os/exec"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// Password is every user's.
const Password = "test password"

// A Mosquitto is a running one. It is killed when the test ends.
type Mosquitto struct {
	*testbed.Process
	site
	Address string
}

// StartMosquitto starts deploy/mosquitto, whose waiter is File("attesa.yaml").
// The user stranger can log in too, but is in none of the files.
func StartMosquitto(t testing.TB) *Mosquitto {
	t.Helper()
	port := freePorts(t, 1)[0]
	m := &Mosquitto{site: install(t, "mosquitto", "/etc/mosquitto", "1883", port), Address: "127.0.0.1:" + port}
	m.write(t, "password", Password+"\n")
	m.write(t, "passwords", "")
	for _, user := range []string{"attesa", "line1", "line2", "operator", "stranger"} {
		check(t, exec.Command(testbed.Program(t, "mosquitto_passwd"), "-b", m.File("passwords"), user, Password).Run())
	}
	m.Start(t)
	return m
}

// StartOpenMosquitto starts one with Mosquitto's own defaults and no users.
// more is added to the configuration of its listener.
func StartOpenMosquitto(t testing.TB, more string) *Mosquitto {
	t.Helper()
	port := freePorts(t, 1)[0]
	m := &Mosquitto{site: site{t.TempDir()}, Address: "127.0.0.1:" + port}
	m.write(t, "mosquitto.conf", "allow_anonymous true\nlistener "+port+" 127.0.0.1\n"+more+"\n")
	m.Start(t)
	return m
}

// Start starts it again after it has ended, on the same port.
func (m *Mosquitto) Start(t testing.TB) {
	t.Helper()
	m.Process = testbed.Run(t, exec.Command(testbed.Program(t, "mosquitto"), "-c", m.File("mosquitto.conf")))
	m.Log.Await(t, `mosquitto version \S+ running`)
}
