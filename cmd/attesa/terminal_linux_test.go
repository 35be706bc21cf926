package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/terminal"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// onTerminal runs a shell command with a terminal of its own, and returns its
// keyboard and all that reaches its screen. The last words there are "status N".
func onTerminal(t *testing.T, b *testbed.Broker, command string) (keyboard io.Writer, screen *testbed.Log) {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	outside, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	must(unix.IoctlSetPointerInt(int(outside.Fd()), unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetInt(int(outside.Fd()), unix.TIOCGPTN)
	must(err)
	inside, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	must(err)
	defer inside.Close()

	cmd := exec.Command("sh", "-c",
		`trap : INT; attesa() { "$0" "$@"; }; `+command+`; echo "status $?"`, testbed.Binary(t))
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "ATTESA_BROKER=" + b.Address}
	cmd.Stdin, cmd.Stdout, cmd.Stderr = inside, inside, inside
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	must(cmd.Start())
	screen = &testbed.Log{}
	go func() { _, _ = io.Copy(screen, outside) }() // until the last process leaves the terminal
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // which hangs up on its children
		_ = cmd.Wait()
		outside.Close()
	})
	return outside, screen
}

func TestATerminalShowsWhatALongWaitIsForAndCtrlCCancelsIt(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, "")
	keyboard, screen := onTerminal(t, b, "attesa wait door.opened --where 0=front --timeout 1h")
	screen.Await(t, `\[59m\d+s left\] waiting for door.opened where .*front`)
	fmt.Fprint(keyboard, "\x03")
	screen.Await(t, `\r\x1b\[Kattesa: cancelled\r\nstatus 4`)
	testbed.Eventually(t, "the wait ends", func() bool { return b.Waiter().Size().Pending == 0 })
}

func TestALongWaitIsQuietInAPipeInTheBackgroundAndOnADumbTerminal(t *testing.T) {
	t.Parallel()
	for name, command := range map[string]string{
		"pipe":       "attesa wait a --timeout 1.5s | cat",
		"background": "set -m; attesa wait a --timeout 1.5s & wait",
		"dumb":       "export TERM=dumb; attesa wait a --timeout 1.5s",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, screen := onTerminal(t, testbed.Start(t, ""), command)
			screen.Await(t, `(?s)timed out.*status`)
			if !strings.HasPrefix(screen.String(), "attesa: timed out") {
				t.Errorf("the screen shows %q", screen)
			}
		})
	}
}

func TestAMessageCannotControlTheTerminalButReachesAPipeUnchanged(t *testing.T) {
	t.Parallel()
	const payload = "\x1b]0;title\a\u009b2J\u202eè"
	b := testbed.Start(t, "")
	b.Dial(mqtt.Options{}).PublishMessage(mqtt.Message{Topic: "a", Payload: payload, QoS: 1, Retain: true})
	for _, flag := range []string{"", "--raw", "--json"} {
		_, screen := onTerminal(t, b, "attesa wait a --retained "+flag)
		screen.Await(t, `(?s)title.*è.*status 0`)
		withoutOurs := strings.NewReplacer(terminal.EraseLine, "", terminal.WrapOff, "", terminal.WrapOn, "")
		if strings.ContainsAny(withoutOurs.Replace(screen.String()), "\x1b\a\u009b\u202e") {
			t.Errorf("%s: the screen shows %q", flag, screen)
		}
	}
	_, screen := onTerminal(t, b, "attesa wait a --retained | cat")
	screen.Await(t, `\x1b\]0;title\a\x{9b}2J\x{202e}è\r\nstatus 0`)
	_, screen = onTerminal(t, b, `attesa wait a "--$(printf '\033[2J')"`)
	screen.Await(t, `^attesa: unknown flag: --\\x1b\[2J`)
}

func TestALockLendsItsCommandTheTerminal(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, "data_dir: "+t.TempDir())
	keyboard, screen := onTerminal(t, b, `attesa lock press -- sh -c 'read a; echo "got $a"; read a'`)
	fmt.Fprint(keyboard, "yes\n")
	screen.Await(t, `got yes`)
	fmt.Fprint(keyboard, "\x03")
	screen.Await(t, `status 4`)
}

func TestACommandThatIsNotLentTheTerminalCannotHangOnAPrompt(t *testing.T) {
	t.Parallel()
	b := testbed.Start(t, "data_dir: "+t.TempDir())
	_, screen := onTerminal(t, b, `echo | attesa lock press -- sh -c 'read password </dev/tty'`)
	screen.Await(t, `status 5`)
}

func TestAHangUpStopsTheChildrenOfAHoldersCommand(t *testing.T) {
	t.Parallel()
	for _, holder := range []string{"lock press", "work q job --retained"} {
		b := testbed.Start(t, "data_dir: "+t.TempDir())
		b.Dial(mqtt.Options{}).PublishMessage(mqtt.Message{Topic: "job", Payload: "1", QoS: 1, Retain: true})
		// cat ends once no child has its pipe open.
		_, screen := onTerminal(t, b,
			`{ attesa `+holder+` -- sh -c 'sleep 100 & kill -HUP $PPID; wait'; echo "ended with $?"; } | cat`)
		screen.Await(t, `(?s)ended with 4.*status 0`)
	}
}
