package cluster

import (
	"context"
	"flag"
	"math/rand/v2"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"
)

var (
	faults = flag.Int("faults", 2, "how many faults to cause")
	seed   = flag.Uint64("seed", 1, "of the faults")
)

type fault struct {
	name     string
	signal   syscall.Signal
	withNode bool
}

// kinds come in this order first, and then shuffled. One in three takes a node.
var kinds = []fault{
	{"killed", syscall.SIGKILL, false},
	{"paused", syscall.SIGSTOP, false},
	{"killed with its node", syscall.SIGKILL, true},
	{"paused with its node", syscall.SIGSTOP, true},
	{"killed", syscall.SIGKILL, false},
	{"paused", syscall.SIGSTOP, false},
}

// cause strikes the waiter that serves. It returns how to mend that.
func (s *site) cause(f fault, random *rand.Rand) (mend func()) {
	node := -1
	s.await("one waiter serves", func() bool {
		s.serving = max(0, slices.IndexFunc([]int{0, 1}, func(i int) bool { return s.nodeOf(i) >= 0 }))
		node = s.nodeOf(s.serving)
		return node >= 0 && s.nodeOf(1-s.serving) < 0
	})
	victim, home := s.serving, random.IntN(len(s.Nodes))
	<-time.After(time.Duration(random.Int64N(int64(3 * pause)))) // so that it strikes at any step
	check(s.t, s.waiters[victim].Signal(f.signal))
	if f.withNode {
		check(s.t, s.Nodes[node].Signal(f.signal))
	}
	s.serving = 1 - victim
	return func() {
		switch {
		case f.withNode && f.signal == syscall.SIGKILL:
			s.Nodes[node].Wait()
			s.StartNode(s.t, node)
		case f.withNode:
			check(s.t, s.Nodes[node].Signal(syscall.SIGCONT))
		}
		if f.signal == syscall.SIGKILL {
			s.startWaiter(victim, home)
		} else {
			check(s.t, s.waiters[victim].Signal(syscall.SIGCONT))
		}
		s.await("the cluster is whole", s.isWhole)
	}
}

func TestNothingConfirmedIsLostOrDoubledThroughKillsAndPauses(t *testing.T) {
	t.Parallel()
	s := startSite(t, "1s")
	w := newWork(s)
	working, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	w.start(working, &workers)
	w.awaitProgress()

	random, order := rand.New(rand.NewPCG(*seed, 0)), slices.Clone(kinds)
	took := map[string][]time.Duration{}
	for n := 0; n < *faults && !t.Failed(); n++ {
		if n > 0 && n%len(order) == 0 {
			random.Shuffle(len(order), func(i, j int) { order[i], order[j] = order[j], order[i] })
		}
		f := order[n%len(order)]
		mend := s.cause(f, random)
		t.Logf("%s: the waiter is %s", time.Now().Format(time.TimeOnly), f.name)
		began := time.Now()
		s.await("the other waiter serves, after one was "+f.name, func() bool { return s.nodeOf(s.serving) >= 0 })
		took[f.name] = append(took[f.name], time.Since(began).Round(pause))
		w.awaitProgress()
		mend()
		w.awaitProgress()
		w.checkVault()
	}

	w.finishJobs()
	stop()
	workers.Wait()
	w.checkApprovals()
	w.checkLocks()
	w.checkJobs()
	for name, times := range took {
		slices.Sort(times)
		t.Logf("%s, %d times: the other was online after %v at the median, and %v at most",
			name, len(times), times[len(times)/2], times[len(times)-1])
	}
}
