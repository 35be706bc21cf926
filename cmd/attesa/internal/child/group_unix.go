//go:build unix

package child

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// setApart gives a program its own process group. If it reads the terminal that this
// process has, it gets that until restore is called. Otherwise it has no terminal
// to prompt on, since a prompt from the background would stop it for ever, with its hold renewed.
func setApart(program *exec.Cmd) (restore func()) {
	program.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	dieWithParent(program.SysProcAttr)
	// Ctrl-Z would stop either the renewals or the program, and leave the other running.
	signal.Ignore(syscall.SIGTSTP)
	input, ok := program.Stdin.(*os.File)
	if !ok {
		return func() { signal.Reset(syscall.SIGTSTP) }
	}
	terminal := int(input.Fd())
	foreground, err := unix.IoctlGetInt(terminal, unix.TIOCGPGRP)
	if err != nil {
		return func() { signal.Reset(syscall.SIGTSTP) }
	}
	program.SysProcAttr.Setsid, program.SysProcAttr.Setpgid = false, true
	if foreground != syscall.Getpgrp() {
		return func() { signal.Reset(syscall.SIGTSTP) }
	}
	program.SysProcAttr.Foreground, program.SysProcAttr.Ctty = true, terminal
	return func() {
		// which taking the terminal from the background would raise
		signal.Ignore(syscall.SIGTTOU)
		_ = unix.IoctlSetPointerInt(terminal, unix.TIOCSPGRP, foreground) // it fails once the terminal has gone
		signal.Reset(syscall.SIGTSTP, syscall.SIGTTOU)
	}
}

// Signals fail only when the group has gone.

func terminate(leader *os.Process) {
	_ = syscall.Kill(-leader.Pid, syscall.SIGTERM)
	_ = syscall.Kill(-leader.Pid, syscall.SIGCONT)
}

func kill(leader *os.Process) { _ = syscall.Kill(-leader.Pid, syscall.SIGKILL) }

func groupLives(leader *os.Process) bool { return syscall.Kill(-leader.Pid, 0) == nil }
