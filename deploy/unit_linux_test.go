package deploy_test

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestSystemdAcceptsTheUnitAsHardened(t *testing.T) {
	analyze := testbed.Program(t, "systemd-analyze")
	unit := testbed.File(t, "attesa.service",
		strings.ReplaceAll(read(t, "attesa.service"), "/usr/bin/attesa", testbed.Binary(t)))
	check(t, os.Chmod(unit, 0o644))
	// a misspelled key is only a warning
	if said := output(t, exec.Command(analyze, "verify", "--man=no", unit)); strings.Contains(said, "attesa") {
		t.Error(said)
	}
	output(t, exec.Command(analyze, "security", "--offline=yes", "--threshold=20", unit)) // an exposure of 2 in 10
}

// The test plays systemd's part.
func TestTheUnitsCommandsStartReloadAndStop(t *testing.T) {
	stock, state := onFreePorts(read(t, "attesa.yaml")), t.TempDir()
	file := testbed.File(t, "attesa.yaml", stock)
	unit := strings.NewReplacer("/usr/bin/attesa", testbed.Binary(t), "/etc/attesa/attesa.yaml", file,
		"/var/lib/attesa", state).Replace(read(t, "attesa.service"))
	settings := func(key string) (values []string) {
		for _, match := range regexp.MustCompile(`(?m)^`+key+`=(.*)`).FindAllStringSubmatch(unit, -1) {
			values = append(values, match[1])
		}
		return values
	}

	socket, err := net.ListenUnixgram("unixgram", &net.UnixAddr{Name: filepath.Join(state, "notify")})
	check(t, err)
	defer socket.Close()
	told := func(want string) {
		t.Helper()
		check(t, socket.SetReadDeadline(time.Now().Add(mqtt.Patience)))
		got := make([]byte, 256)
		if n, err := socket.Read(got); err != nil || !strings.HasPrefix(string(got[:n]), want) {
			t.Fatalf("systemd was told %q (%v), not %s", got[:n], err, want)
		}
	}
	env := append(settings("Environment"), "NOTIFY_SOCKET="+socket.LocalAddr().String())
	start := func(line string) *testbed.Process {
		cmd := exec.Command("sh", "-c", "exec "+line)
		cmd.Env = env
		return testbed.Run(t, cmd)
	}
	reload := func() (status int) {
		for _, line := range settings("ExecReload") {
			status = start(line).Wait()
			if status != 0 {
				break
			}
		}
		return status
	}

	service := start(settings("ExecStart")[0])
	told("READY=1")
	env = append(env, "MAINPID="+strconv.Itoa(service.Pid))
	url := service.Log.Await(t, `url=(tcp://\S+)`)[1]
	if got := output(t, exec.Command(testbed.Binary(t),
		"status", "--broker", url)); !regexp.MustCompile(`store +ok`).MatchString(got) {
		t.Errorf("the state directory is not in use:\n%s", got)
	}

	check(t, os.WriteFile(file, []byte(stock+"limits: {max_waits: 10}\n"), 0o600))
	if status := reload(); status != 0 {
		t.Fatalf("a sound reload ended in status %d", status)
	}
	told("RELOADING=1")
	told("READY=1")
	service.Log.Await(t, "reloaded")

	check(t, os.WriteFile(file, []byte(stock+"limts: {}\n"), 0o600))
	if reload() == 0 {
		t.Error("a faulty file was reloaded")
	}
	if status := service.Stop(); status != 0 {
		t.Errorf("it stopped with status %d", status)
	}
	told("STOPPING=1")

	if got, final := start(settings("ExecStart")[0]).Wait(),
		settings("RestartPreventExitStatus")[0]; strconv.Itoa(got) != final {
		t.Errorf("a faulty file ends in status %d, and only %s prevents a restart", got, final)
	}
}
