package waiter_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

// limitFiles makes a server's writes fail past an offset, as on a full disk,
// even for root. It returns a function that makes room again.
func limitFiles(t *testing.T, server *testbed.Server, size uint64) (mend func()) {
	t.Helper()
	prlimit := func(set, get *unix.Rlimit) {
		if err := unix.Prlimit(server.Pid, unix.RLIMIT_FSIZE, set, get); err != nil {
			t.Fatal(err)
		}
	}
	var before unix.Rlimit
	prlimit(nil, &before)
	prlimit(&unix.Rlimit{Cur: size, Max: before.Max}, nil)
	return func() { prlimit(&before, nil) }
}

func TestADiskThatTakesNoWritesLosesNoWait(t *testing.T) {
	dir := t.TempDir()
	server := serveOn(t, dir)
	s := newStation(t, server.Address, "gw")
	s.ask(durably("job"))
	s.Expect("armed")
	mend := limitFiles(t, server, 0)

	s.ask(durably("new"))
	s.ExpectRejected("limit")
	for _, value := range []string{"first", "second"} {
		s.ask(`"id":"ordinary","message_class":"job"`)
		if ack := s.PublishMessage(mqtt.Message{Topic: "job", Payload: value, QoS: 1}); ack.Code < 0x80 {
			t.Errorf("the %s message was acknowledged, though a crash would lose the outcome", value)
		}
		s.Expect("matched", value)
		s.ExpectNothing()
	}
	s.retain("lamp", "on")
	s.Publish("new", "nobody waits for this")
	server.Log.Await(t, "data_dir cannot be written")

	mend()
	if r := s.Expect("matched", "first"); r.ID != "job" {
		t.Errorf("got %+v", r)
	}
	s.ask(durably("new"))
	s.expectResumed(t, false)
	if status := server.Stop(); status != 0 {
		t.Errorf("exit status %d", status)
	}
	s = newStation(t, serveOn(t, dir).Address, "gw")
	s.ask(durably("job"))
	s.Expect("matched", "first")
	s.ask(`"message_class":"lamp","retained":true`)
	s.Expect("matched", "on")
}

func TestAFullDiskRefusesOnlyWhatDoesNotFit(t *testing.T) {
	dir := t.TempDir()
	server := serveOn(t, dir)
	s := newStation(t, server.Address, "gw")
	limitFiles(t, server, 128<<10)
	var armed []string
	for id := "j"; ; id += "j" {
		s.ask(durably(id) + strings.Repeat(" ", 2000))
		if r := s.Reply(); r.Status == "armed" {
			armed = append(armed, id)
		} else if message := r.Error.Message; !strings.Contains(message,
			"data_dir cannot be written (file too large)") || armed == nil {
			t.Fatalf("after %d waits: %s", len(armed), message)
		} else {
			break
		}
	}
	server.Kill()
	s = newStation(t, serveOn(t, dir).Address, "gw")
	for _, id := range armed {
		s.ask(durably(id))
		s.expectResumed(t, true)
	}
	s.ask(durably(armed[len(armed)-1] + "j"))
	s.expectResumed(t, false)
}

func TestStoppingWithAnUnwrittenOutcomeFails(t *testing.T) {
	dir := t.TempDir()
	server := serveOn(t, dir)
	s := newStation(t, server.Address, "gw")
	s.ask(durably("job"))
	limitFiles(t, server, 0)
	s.PublishMessage(mqtt.Message{Topic: "job", QoS: 1})
	if server.Stop() == 0 {
		t.Error("the exit status reports success")
	}
	s = newStation(t, serveOn(t, dir).Address, "gw")
	s.ask(durably("job"))
	s.expectResumed(t, true)
}

func TestUnwritableRetainedMessagesRefuseOnlyTheWaitsThatLookAtThem(t *testing.T) {
	server := serveOn(t, t.TempDir())
	s := newStation(t, server.Address, "gw")
	mend := limitFiles(t, server, 128<<10)
	s.retain("gw/status", strings.Repeat("x", 200<<10))
	s.ask(durablyOnline)
	s.ExpectRejected("limit")
	s.ask(durably("job"))
	s.expectResumed(t, false)

	mend()
	s.ask(durablyOnline)
	s.expectResumed(t, false)
}
