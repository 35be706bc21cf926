package testbed

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"
)

// Program returns the path of an outside program. Without it the test is
// skipped, except that under CI=true it fails.
func Program(t testing.TB, name string) string {
	t.Helper()
	for _, candidate := range []string{name, "/usr/sbin/" + name} { // Debian's place for servers
		if path, err := exec.LookPath(candidate); err == nil {
			return path
		}
	}
	Missing(t, name)
	return ""
}

// Missing skips a test for want of something outside, or under CI=true fails it.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") == "true" {
		t.Fatalf("%s is not installed", what)
	}
	t.Skipf("%s is not installed", what)
}

// build leaves the binary in Go's build cache, where all test packages share it.
var build = sync.OnceValues(func() (path string, err error) {
	for range 5 {
		cmd := exec.Command("go", "run", "-exec", "echo", "github.com/attesa-mqtt/attesa/cmd/attesa")
		cmd.Dir, cmd.Env, cmd.Stderr = startDir, startEnv, os.Stderr
		var out []byte
		out, err = cmd.Output()
		if err != nil {
			break
		}
		path = strings.TrimSpace(string(out))
		if _, err = os.Stat(path); err == nil { // a run that has to link names a temporary file
			break
		}
	}
	return path, err
})

// Tests may have changed both by the time that they ask for the binary.
var (
	startDir, _ = os.Getwd()
	startEnv    = os.Environ()
)

// Binary returns the path of the real attesa, built from this source.
func Binary(t testing.TB) string {
	t.Helper()
	path, err := build()
	if err != nil {
		t.Fatalf("building attesa: %v", err)
	}
	return path
}
