//go:build !unix

package child

import (
	"os"
	"os/exec"
)

// Without process groups and SIGTERM, the program alone is killed at once.

func setApart(*exec.Cmd) (restore func()) { return func() {} }

func terminate(program *os.Process) { kill(program) }

func kill(program *os.Process) { _ = program.Kill() } // it fails only once it has gone

func groupLives(*os.Process) bool { return false }

// Nothing stops the program if this process dies.
type watchdog struct{}

func startWatchdog() watchdog { return watchdog{} }

func (watchdog) watch(*os.Process) {}

func (watchdog) dismiss() {}
