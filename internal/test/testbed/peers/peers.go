// Package peers starts other people's brokers on loopback, from the files that
// deploy/ ships. Only their ports and paths are replaced.
package peers

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// A site is a test's copy of one directory of deploy/.
type site struct{ dir string }

// install copies a directory. replace lists pairs of old and new text, and
// path is replaced by the copy's own directory.
func install(t testing.TB, name, path string, replace ...string) site {
	t.Helper()
	root, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}").Output()
	check(t, err)
	shipped, err := filepath.Glob(filepath.Join(strings.TrimSpace(string(root)), "deploy", name, "*"))
	check(t, err)
	s := site{t.TempDir()}
	check(t, os.Chmod(filepath.Dir(s.dir), 0o755)) // under root, Mosquitto becomes its own user
	replacer := strings.NewReplacer(append(replace, path, s.dir)...)
	for _, file := range shipped {
		text, err := os.ReadFile(file)
		check(t, err)
		s.write(t, filepath.Base(file), replacer.Replace(string(text)))
	}
	return s
}

// File returns the path of the copy of a shipped file.
func (s site) File(name string) string { return filepath.Join(s.dir, name) }

func (s site) write(t testing.TB, name, text string) {
	t.Helper()
	check(t, os.WriteFile(s.File(name), []byte(text), 0o644))
}

// freePorts returns ports that are free now. These brokers must be told theirs:
// routes name them in advance, and a restart needs the same one again.
func freePorts(t testing.TB, n int) (ports []string) {
	t.Helper()
	for range n {
		l, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		defer l.Close()
		// A connection in TIME_WAIT keeps the kernel from handing the port out meanwhile.
		dialled, err := net.Dial("tcp", l.Addr().String())
		check(t, err)
		accepted, err := l.Accept()
		check(t, err)
		accepted.Close()
		dialled.Close()
		_, port, _ := net.SplitHostPort(l.Addr().String())
		ports = append(ports, port)
	}
	return ports
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
