//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// TestScripts runs the real binary, as a shell would, against a real broker.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{Dir: "testdata/script", Setup: setScene, Cmds: scriptCommands()})
}

// A scene is what one script has started.
type scene struct {
	t      testing.TB
	broker *testbed.Broker
	jobs   map[string]*testbed.Process
}

type sceneKey struct{}

func setScene(env *testscript.Env) error {
	t := env.T().(testing.TB)
	env.Values[sceneKey{}] = &scene{t: t, jobs: map[string]*testbed.Process{}}
	env.Setenv("PATH", filepath.Dir(testbed.Binary(t))+string(os.PathListSeparator)+env.Getenv("PATH"))
	env.Setenv("XDG_CONFIG_HOME", env.WorkDir)
	env.Setenv("XDG_STATE_HOME", filepath.Join(env.WorkDir, "state"))
	env.Setenv("ATTESA_BROKER", "unset://")    // so that no script can reach a broker of this machine
	env.Setenv("ATTESA_CONNECT_TIMEOUT", "1m") // for a busy machine
	env.Setenv("SECRET_HASH", testbed.Hash("secret"))
	return nil
}

// scriptCommands are what scripts have beyond testscript's own:
//
//	broker [FILE]          start a broker with this YAML, and point all clients at it
//	lose TEXT              point all clients at a proxy to that broker, which hangs up once, in place of TEXT
//	stop-broker            stop that broker
//	send TOPIC PAYLOAD...  publish each on that broker, with no pause between them
//	outlast DURATION       let this long pass on the waiter's clock
//	pending N              wait until that broker holds N waits
//	exits N PROGRAM...     like exec, with this exit status
//	start JOB PROGRAM...   run in the background, with stderr joined to stdout
//	await JOB REGEXP       wait for its output to match; $MATCH is the last group
//	signal JOB HUP|INT|TERM|KILL|STOP|CONT
//	finish JOB N           wait for this exit status (-1: a signal); its output becomes stdout
//	certificates NAME...   write ca.pem, and NAME.pem with its key for each
//	needs PROGRAM...       skip the script without these
func scriptCommands() map[string]func(*testscript.TestScript, bool, []string) {
	commands := map[string]func(*testscript.TestScript, bool, []string){}
	for name, run := range map[string]func(*scene, *testscript.TestScript, []string){
		"broker": (*scene).startBroker, "pending": (*scene).pending, "exits": (*scene).exits, "needs": (*scene).needs,
		"start": (*scene).start, "await": (*scene).await, "signal": (*scene).signal, "finish": (*scene).finish,
		"certificates": (*scene).certificates, "lose": (*scene).lose, "stop-broker": (*scene).stopBroker,
		"send": (*scene).send, "outlast": (*scene).outlast,
	} {
		commands[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if negated {
				ts.Fatalf("%s cannot be negated", name)
			}
			run(ts.Value(sceneKey{}).(*scene), ts, args)
		}
	}
	return commands
}

func (s *scene) startBroker(ts *testscript.TestScript, args []string) {
	yaml := ""
	if len(args) > 0 {
		yaml = os.Expand(ts.ReadFile(args[0]), ts.Getenv)
	}
	s.broker = testbed.Start(s.t, yaml)
	ts.Setenv("ATTESA_BROKER", "tcp://"+s.broker.Address)
	host, port, _ := strings.Cut(s.broker.Address, ":")
	for _, program := range []string{"mosquitto_pub", "mosquitto_sub", "mosquitto_rr"} { // each reads its defaults here
		defaults := filepath.Join(ts.Getenv("XDG_CONFIG_HOME"), program)
		ts.Check(os.WriteFile(defaults, []byte("-h "+host+"\n-p "+port+"\n"), 0o600))
	}
}

func (s *scene) stopBroker(*testscript.TestScript, []string) { s.broker.Stop() }

func (s *scene) send(_ *testscript.TestScript, args []string) {
	device := s.broker.Dial(mqtt.Options{})
	for _, payload := range args[1:] {
		device.Send(device.Packet(mqtt.Message{Topic: args[0], Payload: payload}))
	}
	device.Sync()
	device.Disconnect()
}

func (s *scene) outlast(ts *testscript.TestScript, args []string) {
	s.exits(ts, []string{"124", "attesa", "wait", "nothing.comes", "--timeout", args[0]})
}

func (s *scene) pending(_ *testscript.TestScript, args []string) {
	testbed.Eventually(s.t, args[0]+" waits are pending", func() bool {
		return strconv.Itoa(s.broker.Waiter().Size().Pending) == args[0]
	})
}

func (s *scene) needs(_ *testscript.TestScript, programs []string) {
	for _, program := range programs {
		testbed.Program(s.t, program)
	}
}

func (s *scene) certificates(ts *testscript.TestScript, names []string) {
	ca := testbed.Authority(s.t)
	ts.Check(os.Symlink(ca.File, ts.MkAbs("ca.pem")))
	for _, name := range names {
		ts.Check(os.Symlink(ca.Issue(name).File, ts.MkAbs(name+".pem")))
	}
}

func (*scene) exits(ts *testscript.TestScript, args []string) {
	status, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		status, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	expectStatus(ts, status, args[0])
}

func expectStatus(ts *testscript.TestScript, status int, want string) {
	if strconv.Itoa(status) != want {
		ts.Fatalf("exit status %d, want %s", status, want)
	}
}

func (s *scene) start(ts *testscript.TestScript, args []string) {
	cmd := exec.Command("env", args[1:]...) // which looks in the script's PATH
	cmd.Dir = ts.MkAbs(".")
	for _, name := range []string{
		"PATH", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "NODE_PATH", "ATTESA_BROKER",
		"ATTESA_CONNECT_TIMEOUT", "ATTESA_USERNAME", "ATTESA_PASSWORD",
	} {
		cmd.Env = append(cmd.Env, name+"="+ts.Getenv(name))
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // a job, as a shell makes it
	job := testbed.Run(s.t, cmd)
	s.jobs[args[0]] = job
	s.t.Cleanup(func() {
		if s.jobs[args[0]] == job {
			_ = syscall.Kill(-job.Pid, syscall.SIGKILL) // it may have ended already
		}
	})
}

func (s *scene) await(ts *testscript.TestScript, args []string) {
	match := s.jobs[args[0]].Log.Await(s.t, "(?m)"+args[1])
	ts.Setenv("MATCH", match[len(match)-1])
}

func (s *scene) signal(ts *testscript.TestScript, args []string) {
	signals := map[string]syscall.Signal{
		"HUP":  syscall.SIGHUP,
		"INT":  syscall.SIGINT,
		"TERM": syscall.SIGTERM,
		"KILL": syscall.SIGKILL,
		"STOP": syscall.SIGSTOP,
		"CONT": syscall.SIGCONT,
	}
	ts.Check(syscall.Kill(-s.jobs[args[0]].Pid, signals[args[1]]))
}

func (s *scene) finish(ts *testscript.TestScript, args []string) {
	job := s.jobs[args[0]]
	testbed.Eventually(s.t, args[0]+" ends", func() bool {
		return errors.Is(job.Signal(syscall.Signal(0)), os.ErrProcessDone)
	})
	status := job.Wait()
	delete(s.jobs, args[0])
	_, err := ts.Stdout().Write([]byte(job.Log.String()))
	ts.Check(err)
	expectStatus(ts, status, args[1])
}
