// Attesa-bench measures waiting on Attesa, Mosquitto, NATS and etcd, side by side on
// loopback. It checks every value that it receives, and prints Markdown tables.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	status := run(ctx, os.Args[1:], fullSize, os.Stdout, os.Stderr)
	stop()
	os.Exit(status)
}

// run returns 2 for bad usage and 1 for a failed trial.
func run(ctx context.Context, args []string, size size, stdout, stderr io.Writer) int {
	p, err := parsePlan(args, size, stdout, stderr)
	if errors.Is(err, pflag.ErrHelp) {
		return 0
	}
	if err != nil {
		fmt.Fprintf(stderr, "attesa-bench: %v\nRun 'attesa-bench --help' for the flags.\n", err)
		return 2
	}
	r, err := p.measure(ctx, stderr)
	if err == nil {
		_, err = io.WriteString(stdout, p.describe()+r.markdown())
	}
	if err == nil && p.chart != "" {
		err = os.WriteFile(p.chart, r.chart(), 0o644)
	}
	if err != nil {
		fmt.Fprintln(stderr, "attesa-bench:", strings.TrimSpace(err.Error()))
		return 1
	}
	return 0
}

// measure gives the servers turns within each workload, and each round starts
// with another, so that a machine whose speed drifts favours none.
func (p *plan) measure(ctx context.Context, progress io.Writer) (*report, error) {
	if err := prepareSystem(); err != nil {
		return nil, err
	}
	r := &report{servers: p.servers}
	for round := range p.rounds {
		for _, w := range p.workloads {
			fmt.Fprintf(progress, "round %d of %d: %s\n", round+1, p.rounds, w.name)
			for _, table := range append(slices.Clone(p.qos), allSynced) {
				qos := min(table, 1)
				for turn := range p.servers {
					s := p.servers[(turn+round)%len(p.servers)]
					if !s.runs(w, table) || w.peersOnce && round > 0 && s.name != attesa {
						continue
					}
					runtime.GC() // now, rather than in the next server's time
					readings, err := runTrial(ctx, s, w, qos, p.size)
					if err != nil {
						return nil, fmt.Errorf("%s on %s at QoS %d: %w", w.name, s.title, qos, err)
					}
					r.add(s.name, table, readings)
				}
			}
		}
	}
	if len(r.rows) == 0 {
		return nil, errors.New("none of those servers runs those workloads at that QoS")
	}
	return r, nil
}

// describe says what ran where.
func (p *plan) describe() string {
	processor := runtime.GOARCH
	info, _ := os.ReadFile("/proc/cpuinfo") // not every processor gives its name
	if match := regexp.MustCompile(`model name\s*: (.+)`).FindSubmatch(info); match != nil {
		processor = string(match[1])
	}
	var versions []string
	for _, s := range p.servers {
		versions = append(versions, s.version())
	}
	text := fmt.Sprintf("- Servers: %s.\n", strings.Join(versions, "; "))
	text += fmt.Sprintf("- Machine: %d cores of %s, shared with the client; %s.\n",
		runtime.NumCPU(), processor, time.Now().Format(time.DateOnly))
	text += fmt.Sprintf("- Rounds: %d, with timed runs of %s. Figures are medians, ± half the range.\n",
		p.rounds, p.size.duration)
	if slices.ContainsFunc(p.workloads, func(w workload) bool { return w.peersOnce }) {
		text += "- Where waits are left pending, the peers run once.\n"
	}
	return text
}
