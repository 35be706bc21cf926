//go:build unix

package child

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// A watchdog kills a process group if this process dies, as of SIGKILL. Otherwise the
// program's children would go on acting after the hold has gone to someone else.
// It is a shell that waits for the end of a pipe, so without /bin/sh it does nothing.
type watchdog struct {
	shell *exec.Cmd
	pipe  io.Writer
}

func startWatchdog() watchdog {
	shell := exec.Command("/bin/sh", "-c", `read -r group && { read -r _; kill -s KILL -- "-$group"; }`)
	shell.Env = []string{}
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // or a signal to this group would end it too
	pipe, err := shell.StdinPipe()
	if err != nil || shell.Start() != nil {
		return watchdog{}
	}
	return watchdog{shell, pipe}
}

func (w watchdog) watch(leader *os.Process) {
	if w.shell != nil {
		_, _ = fmt.Fprintln(w.pipe, leader.Pid) // it fails only if someone has killed the shell
	}
}

// dismiss ends the watchdog, and leaves the group alone.
func (w watchdog) dismiss() {
	if w.shell != nil {
		_ = w.shell.Process.Kill() // likewise
		_ = w.shell.Wait()         // which reports the kill
	}
}
