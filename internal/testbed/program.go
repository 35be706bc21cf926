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
var build = sync.OnceValues(func() (path []byte, err error) {
	for run := 0; run < 2 && err == nil; run++ { // a run that links names a temporary file
		cmd := exec.Command("go", "run", "-exec", "echo", "github.com/attesa-mqtt/attesa/cmd/attesa")
		cmd.Dir, cmd.Env, cmd.Stderr = startDir, startEnv, os.Stderr
		path, err = cmd.Output()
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
	return strings.TrimSpace(string(path))
}
