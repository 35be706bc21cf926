package workflow

import (
	"context"
	"flag"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

var (
	faults = flag.Int("faults", 20, "how many faults to cause")
	seed   = flag.Uint64("seed", 1, "of the faults")
)

const lease = 400 * time.Millisecond

// A site is the service, and the processes that work through it.
type site struct {
	t       *testing.T
	dataDir string
	server  *testbed.Server
	steady  *testbed.Relay // leads to the service through its restarts, and is never cut
	actors  []*actor
	steps   chan struct{} // some process has got further

	locks lockHistory
	jobs  jobHistory
}

// An actor runs one attesa after another, on a link of its own.
type actor struct {
	*site
	link *testbed.Relay

	mu      sync.Mutex
	process *os.Process
	paused  bool
	holding bool // it resumes itself, once its COMMAND has tried to publish
}

func (s *site) newActor() *actor {
	a := &actor{site: s, link: testbed.NewRelay(s.t, s.steady.Address)}
	s.actors = append(s.actors, a)
	return a
}

// command returns an attesa on the actor's link. Those inside it have the steady one.
func (a *actor) command(ctx context.Context, name string, args ...string) *exec.Cmd {
	binary := testbed.Binary(a.t)
	cmd := exec.CommandContext(ctx, binary, append([]string{name, "--broker", a.link.Address}, args...)...)
	cmd.Env = []string{"ATTESA_BROKER=" + a.steady.Address, "PATH=" + filepath.Dir(binary) + ":" + os.Getenv("PATH")}
	return cmd
}

func (a *actor) start(cmd *exec.Cmd) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	err := cmd.Start()
	a.process, a.holding = cmd.Process, false
	return err
}

func (a *actor) signal(signal syscall.Signal) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.process != nil && (signal != syscall.SIGCONT || !a.holding) {
		_ = a.process.Signal(signal) // it may have ended
		a.paused = signal == syscall.SIGSTOP
	}
}

func (a *actor) noteHolding() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.holding = true
}

// resume lets a holder go on, and reports whether it has been paused since it was seen to hold.
func (a *actor) resume() (wasPaused bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	_ = a.process.Signal(syscall.SIGCONT) // it may have ended
	wasPaused = a.paused
	a.holding, a.paused = false, false
	return wasPaused
}

func (s *site) step() {
	select {
	case s.steps <- struct{}{}:
	default:
	}
}

func (s *site) serve() {
	s.server = testbed.Serve(s.t, testbed.Listen, "--data-dir", s.dataDir)
	s.steady.Redirect(s.server.Address)
}

// awaitVictim lets the round get some way. One victim in three is a holder that has published.
func (s *site) awaitVictim(ctx context.Context, random *rand.Rand, holders <-chan *actor) *actor {
	victim := s.actors[random.IntN(len(s.actors))]
	if random.IntN(3) == 0 {
		select {
		case victim = <-holders:
		case <-ctx.Done():
		}
		return victim
	}
	for range 1 + random.IntN(10) {
		select {
		case <-s.steps:
		case <-time.After(lease / 4): // a fault may come at any time, so this is as good as another
		}
	}
	return victim
}

// breakSomething causes one fault, and returns once it is over.
func (s *site) breakSomething(random *rand.Rand, victim *actor) {
	lasts := time.After([]time.Duration{lease / 8, lease * 5 / 4}[random.IntN(2)])
	switch random.IntN(9) {
	case 0, 1:
		s.server.Kill()
		s.serve()
	case 2:
		check(s.t, s.server.Signal(syscall.SIGSTOP))
		<-lasts
		check(s.t, s.server.Signal(syscall.SIGCONT))
	case 3, 4:
		victim.signal(syscall.SIGKILL)
	case 5, 6:
		victim.signal(syscall.SIGSTOP)
		<-lasts
		victim.signal(syscall.SIGCONT)
	default:
		victim.link.Down()
		<-lasts
		victim.link.Up()
	}
}

func TestCommandsLocksAndQueuesSurviveKillsPausesAndCuts(t *testing.T) {
	s := &site{t: t, dataDir: t.TempDir(), steady: testbed.NewRelay(t, ""), steps: make(chan struct{})}
	s.serve()
	s.openWitnesses()
	sender, lockers := s.newActor(), []*actor{s.newActor(), s.newActor(), s.newActor()}
	working, stopWorkers := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stopWorkers()
	for range 2 {
		worker := s.newActor()
		workers.Go(func() { worker.work(working) })
	}

	random, producer := rand.New(rand.NewPCG(*seed, 0)), s.connect()
	for n := range *faults {
		ctx, cancel := context.WithTimeout(t.Context(), mqtt.Patience)
		var round sync.WaitGroup
		over, holders := make(chan struct{}), make(chan *actor, len(lockers))
		round.Go(func() { sender.send(ctx, strconv.Itoa(n)) })
		round.Go(func() { s.produce(ctx, producer) })
		for _, locker := range lockers {
			round.Go(func() { locker.lock(ctx, holders, over) })
		}
		s.breakSomething(random, s.awaitVictim(ctx, random, holders))
		close(over)
		round.Wait()
		check(t, ctx.Err())
		cancel()
	}

	testbed.Eventually(t, "every acknowledged job is finished", s.jobs.allRan)
	stopWorkers()
	workers.Wait()
	s.checkJobs()
	s.checkCommands(*faults)
	s.checkLocks()
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
