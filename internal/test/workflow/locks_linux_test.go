package workflow

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
	"github.com/attesa-mqtt/attesa/waiter/client"
)

const slots = 2

// holderScript publishes its fence for each line of its input, and says how that went.
const holderScript = `echo $ATTESA_FENCE $ATTESA_SLOT
while read go; do said=$(attesa publish --raw press $ATTESA_FENCE 2>&1); echo $? $said; done`

// An event is something that a holder saw.
type event struct {
	kind  string // "got", "published", "refused" or "released"
	fence uint64
	slot  int
	// asked is when the hold was asked for, and seen when the event was over.
	asked, seen int64
}

type lockHistory struct {
	mu         sync.Mutex
	operations []porcupine.Operation
	lapsed     []uint64 // fences that were published under, and then certainly ran out
}

var epoch = time.Now()

func now() int64 { return int64(time.Since(epoch)) }

func (h *lockHistory) add(kind string, e event, began int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	e.kind, e.seen = kind, now()
	h.operations = append(h.operations, porcupine.Operation{Input: e, Call: began, Return: e.seen})
}

// lock takes a slot, and publishes at once and when the round's fault is over.
func (a *actor) lock(ctx context.Context, holders chan<- *actor, faultOver <-chan struct{}) {
	cmd := a.command(ctx, "lock", "press", "--slots", strconv.Itoa(slots), "--lease", lease.String(),
		"--", "sh", "-c", holderScript)
	in, _ := cmd.StdinPipe() // these fail only when files run out, and then so does the start
	out, _ := cmd.StdoutPipe()
	hold := event{asked: now()}
	if a.start(cmd) != nil {
		return
	}
	lines := bufio.NewScanner(out)
	lines.Scan()
	if _, err := fmt.Sscan(lines.Text(), &hold.fence, &hold.slot); err != nil {
		_ = cmd.Wait() // a fault has ended it
		return
	}
	a.noteHolding()
	a.locks.add("got", hold, hold.asked)
	a.step()
	first := a.publish(in, lines, hold)
	holders <- a
	<-faultOver
	second := a.publish(in, lines, hold)

	letGo := now()
	wasPaused := a.resume()
	_ = in.Close() // it may have ended
	_ = cmd.Wait()
	a.locks.add("released", hold, letGo)

	a.locks.mu.Lock()
	defer a.locks.mu.Unlock()
	if first == "published" && (second == "refused" && wasPaused || second == "killed" && !cmd.ProcessState.Exited()) {
		a.locks.lapsed = append(a.locks.lapsed, hold.fence)
	}
}

// publish has COMMAND publish once, and returns how that went.
func (a *actor) publish(in io.Writer, lines *bufio.Scanner, hold event) (kind string) {
	began := now()
	_, _ = io.WriteString(in, "\n") // it may have ended
	switch {
	case !lines.Scan():
		return "killed"
	case strings.HasPrefix(lines.Text(), "0"):
		kind = "published"
	case strings.Contains(lines.Text(), "not_held"):
		kind = "refused"
	default:
		return "unknown"
	}
	a.locks.add(kind, hold, began)
	return kind
}

// A lockState is who holds each slot, and the last fence given.
type lockState struct {
	holders [slots]struct {
		fence uint64
		asked int64
	}
	last uint64
}

// lockModel lets a hold end unreleased only once its lease can have run out. Its
// holder gives up a little before that.
var lockModel = porcupine.Model{
	Init: func() any { return lockState{} },
	Step: func(state, input, _ any) (bool, any) {
		s, e := state.(lockState), input.(event)
		holder := &s.holders[e.slot]
		mayHaveEnded := holder.fence == 0 || e.seen-holder.asked >= int64(lease*3/4)
		switch {
		case e.kind == "got":
			rises := e.fence > s.last
			holder.fence, holder.asked, s.last = e.fence, e.asked, e.fence
			return rises && mayHaveEnded, s
		case e.kind == "published":
			return holder.fence == e.fence, s
		case holder.fence != e.fence:
			return true, s
		}
		holder.fence = 0
		return e.kind == "released" || mayHaveEnded, s
	},
}

func (s *site) checkLocks() {
	if !porcupine.CheckOperations(lockModel, s.locks.operations) {
		s.t.Errorf("no order of the lock's events keeps its rules: %+v", s.locks.operations)
	}
	kinds := map[string]int{}
	for _, operation := range s.locks.operations {
		kinds[operation.Input.(event).kind]++
	}
	s.t.Logf("the lock's events: %v", kinds)
	if kinds["published"] == 0 {
		s.t.Error("nothing was published under the lock")
	}
	s.checkWhatThePressGets()
}

// checkWhatThePressGets brings the device online, once every hold has ended.
func (s *site) checkWhatThePressGets() {
	c := s.connect()
	for range slots {
		_, err := c.Lock(s.t.Context(), client.Lock{Name: "press", Slots: slots, Lease: time.Hour})
		check(s.t, err)
	}
	check(s.t, c.PublishRaw(s.t.Context(), "press", []byte("0"), false))
	device, got := mqtt.Dial(s.t, s.server.Address, press), map[uint64]int{}
	for got[0] == 0 {
		fence, err := strconv.ParseUint(device.Next().Payload, 10, 64)
		check(s.t, err)
		got[fence]++
	}
	for _, fence := range s.locks.lapsed {
		if got[fence] > 0 {
			s.t.Errorf("a command left its queue under fence %d, whose lease had run out", fence)
		}
	}
	s.t.Logf("%d holds ran out with commands queued", len(s.locks.lapsed))
}
