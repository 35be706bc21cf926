package workflow

import (
	"bufio"
	"context"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/client"
)

type jobHistory struct {
	mu           sync.Mutex
	published    int
	acknowledged []int
	runs         map[int][]*run
}

// A run is one COMMAND of a worker.
type run struct {
	at time.Time
	// inTime says that the worker began the next job within a lease of the one before, so
	// that this one's release was certainly confirmed.
	inTime bool
}

func (s *site) produce(ctx context.Context, c *client.Client) {
	for range 8 {
		s.jobs.published++
		if c.PublishRaw(ctx, "job", []byte(strconv.Itoa(s.jobs.published)), false) == nil {
			s.jobs.acknowledged = append(s.jobs.acknowledged, s.jobs.published)
		}
	}
}

// work keeps a worker running, as a supervisor would.
func (a *actor) work(ctx context.Context) {
	for ctx.Err() == nil {
		cmd := a.command(ctx, "work", "job", "--lease", lease.String(),
			"--", "sh", "-c", `read n; exec date "+$n %s%N"`)
		out, err := cmd.StdoutPipe()
		if err != nil || a.start(cmd) != nil {
			continue
		}
		var runs []*run
		for lines := bufio.NewScanner(out); lines.Scan(); a.step() {
			var job int
			var nanoseconds int64
			if _, err := fmt.Sscan(lines.Text(), &job, &nanoseconds); err != nil {
				continue // its attesa was killed before it wrote the job
			}
			runs = append(runs, &run{at: time.Unix(0, nanoseconds)})
			if n := len(runs); n >= 3 {
				runs[n-2].inTime = runs[n-1].at.Sub(runs[n-3].at) < lease/2
			}
			a.jobs.add(job, runs[len(runs)-1])
		}
		_ = cmd.Wait() // it ends by a kill
	}
}

func (h *jobHistory) add(job int, r *run) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.runs == nil {
		h.runs = map[int][]*run{}
	}
	h.runs[job] = append(h.runs[job], r)
}

func (h *jobHistory) allRan() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, job := range h.acknowledged {
		if h.runs[job] == nil {
			return false
		}
	}
	return true
}

func (s *site) checkJobs() {
	repeated := 0
	for job, runs := range s.jobs.runs {
		repeated += len(runs) - 1
		for _, earlier := range runs {
			for _, later := range runs {
				if earlier.inTime && later.at.After(earlier.at) {
					s.t.Errorf("job %d ran again after its release was confirmed", job)
				}
			}
		}
	}
	s.t.Logf("%d jobs were acknowledged, and %d ran again after a fault", len(s.jobs.acknowledged), repeated)
}
