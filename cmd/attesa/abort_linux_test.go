package main

import (
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

// The test runs itself as the service, with a goroutine that panics on a cue.
func TestAPanicOfTheServiceIsNoFaultyConfigurationAndDumpsNoMemory(t *testing.T) {
	if os.Getenv("PANIC_ON_CUE") != "" {
		go func() {
			_, _ = os.Stdin.Read(make([]byte, 1))
			panic("on cue")
		}()
		os.Exit(run(t.Context(), []string{"serve", testbed.Listen}, nil, os.Stdout, os.Stderr))
	}
	t.Parallel()
	cmd := exec.Command("sh", "-c", `ulimit -c "$(ulimit -Hc)"; exec "$0" "$1"`, os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env, cmd.Dir = []string{"PANIC_ON_CUE=1"}, t.TempDir()
	cue, err := cmd.StdinPipe()
	if err != nil {
		t.Fatal(err)
	}
	service := testbed.Run(t, cmd)
	service.Log.Await(t, "listening")
	filter, err := os.ReadFile("/proc/" + strconv.Itoa(service.Pid) + "/coredump_filter")
	if err == nil && strings.Trim(string(filter), "0\n") != "" {
		t.Errorf("a piped core dump would hold memory: its filter is %s", filter)
	}

	cue.Close()
	service.Wait()
	if status := cmd.ProcessState.Sys().(syscall.WaitStatus); status.Signal() != syscall.SIGABRT {
		t.Errorf("the service ended with %v", cmd.ProcessState)
	}
	if !strings.Contains(service.Log.String(), "panic: on cue") {
		t.Error("the panic was not reported")
	}
	if left, _ := os.ReadDir(cmd.Dir); len(left) > 0 {
		t.Errorf("it left %v", left)
	}
}
