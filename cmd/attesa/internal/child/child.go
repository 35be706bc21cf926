// Package child runs a program that may act only while a hold lasts.
package child

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

// A Hold is a right to act that can be lost.
type Hold interface {
	// Context ends when acting must stop.
	Context() context.Context
	// Expires is when someone else may begin.
	Expires() time.Time
}

// ErrHungUp says that this process got SIGHUP, and must end.
var ErrHungUp = errors.New("the terminal has hung up")

// pipeDelay is how long a program's leftover children may keep its input open.
const pipeDelay = time.Second

// Run runs program to its end, in a process group of its own. If stop ends, the group
// is asked to terminate. If the hold is lost, it is asked too, and killed halfway to
// the hold's expiry; Run then returns the cause. A SIGHUP does the same, since to die of
// it would leave the program's children acting after the hold has ended.
func Run(stop context.Context, hold Hold, program *exec.Cmd) error {
	runtime.LockOSThread() // Linux kills the program when the thread that started it ends
	defer runtime.UnlockOSThread()
	if hold.Context().Err() != nil {
		return context.Cause(hold.Context())
	}
	hungUp := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(hungUp, syscall.SIGHUP)
		defer signal.Stop(hungUp)
	}
	program.WaitDelay = pipeDelay
	defer setApart(program)()
	dog := startWatchdog()
	defer dog.dismiss()
	if err := program.Start(); err != nil {
		return err
	}
	dog.watch(program.Process)
	var failure error
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		failure = program.Wait()
	}()
	for stopped := stop.Done(); ; {
		select {
		case <-ended:
			if program.ProcessState.Success() {
				return nil
			}
			return failure
		case <-stopped:
			terminate(program.Process)
			stopped = nil
		case <-hungUp:
			halt(program, time.Until(hold.Expires())/2)
			<-ended
			return ErrHungUp
		case <-hold.Context().Done():
			halt(program, time.Until(hold.Expires())/2)
			<-ended
			return context.Cause(hold.Context())
		}
	}
}

// halt gives the whole group its grace, since a shell may end before its children do.
func halt(program *exec.Cmd, grace time.Duration) {
	const pollEvery = 10 * time.Millisecond
	terminate(program.Process)
	for end := time.Now().Add(grace); time.Now().Before(end); time.Sleep(min(pollEvery, time.Until(end))) {
		if !groupLives(program.Process) {
			return
		}
	}
	kill(program.Process)
}
