package main

import (
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/attesa-mqtt/attesa/cmd/internal/repeats"
)

// A plan is what the command line asks for.
type plan struct {
	servers   []*server
	workloads []workload
	qos       []byte
	rounds    int
	size      size
	chart     string
}

const usage = `Measure waiting on Attesa, Mosquitto and NATS, side by side on loopback, and
locks and work queues beside etcd and JetStream. Those sync to $TMPDIR.

A cycle arms a wait on a fresh class, sees it confirmed, publishes 25 bytes from
another connection, and receives and checks them. Each trial has a fresh server.
Programs are looked for beside this one, on PATH, and in /usr/sbin.

Examples:
  attesa-bench --chart performance.svg
  attesa-bench --workloads gateway,pair --servers attesa,nats --qos 0 --rounds 3
  attesa-bench --workloads gateway --qos 0 --duration 30s --address 127.0.0.1:1883 --pid 4711

Workloads:
`

func parsePlan(args []string, size size, stdout, stderr io.Writer) (*plan, error) {
	p := &plan{size: size}
	flags := pflag.NewFlagSet("attesa-bench", pflag.ContinueOnError)
	flags.SortFlags = false
	workloadNames := flags.StringSlice("workloads", nil, "the `NAMES` to run (default all)")
	serverNames := flags.StringSlice("servers", nil,
		"`NAMES` among attesa, mosquitto, nats and etcd (default attesa, and each peer that is found)")
	levels := flags.StringSlice("qos", []string{"0", "1"}, "the `LEVELS` at which values travel; NATS has only 0")
	flags.IntVar(&p.rounds, "rounds", 5, "how often each trial runs")
	flags.DurationVar(&p.size.duration, "duration", size.duration,
		"of each timed run, after a quarter as long to warm up")
	flags.StringVar(&p.chart, "chart", "", "also draw the headline figures, as SVG, in this `FILE`")
	program := flags.String("attesa", "", "the `PATH` of attesa; releases are stripped")
	address := flags.String("address", "",
		"use the open attesa that already listens on this loopback `IP:PORT`, as for profiling")
	pid := flags.Int("pid", 0, "the process id of that attesa, for its CPU time and memory")
	flags.Usage = func() {
		fmt.Fprint(stdout, usage)
		for _, w := range workloads {
			fmt.Fprintf(stdout, "  %-10s %s\n", w.name, w.about)
		}
		fmt.Fprint(stdout, "\nFlags:\n", flags.FlagUsages())
	}
	if err := flags.Parse(args); err != nil {
		return nil, err
	}
	if err := repeats.Check(flags, args); err != nil {
		return nil, err
	}
	switch {
	case flags.NArg() > 0:
		return nil, fmt.Errorf("unexpected argument %q; workloads go after --workloads, with commas between",
			flags.Arg(0))
	case p.rounds < 1 || p.size.duration <= 0:
		return nil, errors.New("--rounds and --duration must be above zero")
	case flags.Changed("address") != flags.Changed("pid"):
		return nil, errors.New("--address and --pid go together")
	case *address != "" && *program != "":
		return nil, errors.New("--attesa starts a server, and --address uses one that runs; give only one")
	case *address != "" && len(*serverNames) > 0 && !slices.Contains(*serverNames, attesa):
		return nil, errors.New("--address names an attesa, but --servers leaves attesa out")
	}
	if _, err := os.Stat(filepath.Dir(p.chart)); err != nil { // known now, not after minutes
		return nil, fmt.Errorf("--chart: %w", err)
	}
	if *address != "" && *serverNames == nil {
		*serverNames = []string{attesa}
	}

	chosen, serverErr := choose("server", servers, *serverNames, func(s server) string { return s.name })
	var workloadErr, qosErr error
	p.workloads, workloadErr = choose("workload", workloads, *workloadNames, func(w workload) string { return w.name })
	p.qos, qosErr = choose("QoS", []byte{0, 1}, *levels, func(qos byte) string { return fmt.Sprint(qos) })
	if err := errors.Join(serverErr, workloadErr, qosErr); err != nil {
		return nil, err
	}
	for _, s := range chosen {
		var err error
		switch {
		case s.name == attesa && *address != "":
			s.running, err = attach(*address, *pid)
		case s.name == attesa && *program != "":
			s.path, err = exec.LookPath(*program)
		case s.find():
		case s.name == attesa:
			err = errors.New("attesa is neither beside this program nor on PATH; name it with --attesa")
		case len(*serverNames) > 0:
			err = fmt.Errorf("%s is not installed", s.program)
		default:
			fmt.Fprintf(stderr, "attesa-bench: %s is not installed, and is left out\n", s.program)
			continue
		}
		if err != nil {
			return nil, err
		}
		p.servers = append(p.servers, &s)
	}
	return p, nil
}

// choose returns the named things in their own order, or with no names all.
func choose[T any](kind string, all []T, names []string, nameOf func(T) string) ([]T, error) {
	var known []string
	for _, thing := range all {
		known = append(known, nameOf(thing))
	}
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no %s %q; choose among %s", kind, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(thing T) bool {
		return len(names) > 0 && !slices.Contains(names, nameOf(thing))
	}), nil
}

// attach stands for a server that someone else started, and will stop.
func attach(address string, pid int) (*process, error) {
	if parsed, err := netip.ParseAddrPort(address); err != nil || !parsed.Addr().IsLoopback() {
		return nil, fmt.Errorf("--address %q: load goes only to loopback, as in 127.0.0.1:1883", address)
	}
	if _, err := residentBytes(pid); err != nil {
		return nil, fmt.Errorf("--pid %d: %w", pid, err)
	}
	return &process{address: address, pid: pid, stop: func() string { return "" }}, nil
}
