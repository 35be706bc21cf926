package testbed

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
)

// A Process is a program that a test has started. It is killed when the test ends.
type Process struct {
	*os.Process
	Log *Log // its output and its errors

	ended  chan struct{}
	status int
}

// Run starts a command. Unless the test has chosen a state directory, it gets a new one.
func Run(t testing.TB, cmd *exec.Cmd) *Process {
	t.Helper()
	p := &Process{Log: &Log{}, ended: make(chan struct{})}
	cmd.Stdout, cmd.Stderr = p.Log, p.Log
	cmd.Env = withOwnState(t, cmd.Environ())
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	p.Process = cmd.Process
	go func() {
		_ = cmd.Wait() // the status tells
		p.status = cmd.ProcessState.ExitCode()
		p.Log.end()
		close(p.ended)
	}()
	p.Log.showOnFailure(t)
	t.Cleanup(p.Kill)
	return p
}

// withOwnState keeps a program away from the state directory of whoever runs the tests.
func withOwnState(t testing.TB, env []string) []string {
	const home, systemds = "XDG_STATE_HOME=", "STATE_DIRECTORY="
	env = slices.DeleteFunc(env, func(setting string) bool {
		isState := strings.HasPrefix(setting, home) || strings.HasPrefix(setting, systemds)
		return isState && slices.Contains(startEnv, setting)
	})
	return append([]string{home + t.TempDir()}, env...) // a later one beats it
}

// Wait returns the exit status, or -1 if a signal ended the process.
func (p *Process) Wait() int {
	<-p.ended
	return p.status
}

// Kill sends SIGKILL, and waits for the end.
func (p *Process) Kill() {
	_ = p.Process.Kill() // it may have ended already
	p.Wait()
}

// Stop sends SIGTERM, and returns the exit status.
func (p *Process) Stop() int {
	_ = p.Signal(syscall.SIGTERM) // it may have ended already
	return p.Wait()
}

// A Server is the real "attesa serve".
type Server struct {
	*Process
	URL     string // of its first listener
	Address string // the same, as host:port
}

// Serve runs "attesa serve" with args, and waits until it listens. They must
// name a listener on port 0, as [Listen] does. For a waiter that has none, use [Run].
func Serve(t testing.TB, args ...string) *Server {
	t.Helper()
	p := Run(t, exec.Command(Binary(t), append([]string{"serve"}, args...)...))
	match := p.Log.Await(t, `listening.* url="?((?:tcp|tls|wss?)://([^\s"/]+))`)
	return &Server{p, match[1], match[2]}
}

// Listen is the flag for a free port on loopback.
const Listen = "--listen=127.0.0.1:0"

// File writes a file in a new directory of the test, and returns its path.
func File(t testing.TB, name, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}
