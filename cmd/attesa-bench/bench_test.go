//go:build linux

package main

import (
	"encoding/xml"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

var tinySize = size{
	duration:     5 * time.Millisecond,
	gatewayPairs: 2, inFlight: 8,
	devicePairs: 3,
	connections: 10, releases: 2,
	pending: 40, crowd: 100, waitsPerConnection: 20,
	contenders: 3, jobs: 12,
}

// eachServer runs a test on a copy of the description of each server that has waits.
func eachServer(t *testing.T, test func(*testing.T, server)) {
	for _, s := range servers {
		if s.protocol == nil {
			continue
		}
		t.Run(s.name, func(t *testing.T) {
			if s.name == attesa {
				s.path = testbed.Binary(t)
			} else {
				s.path = testbed.Program(t, s.program)
			}
			test(t, s)
		})
	}
}

func bench(t *testing.T, args ...string) (status int, stdout, stderr string) {
	var out, errs strings.Builder
	status = run(t.Context(), args, tinySize, &out, &errs)
	return status, out.String(), errs.String()
}

func TestEveryWorkloadRunsOnEveryServer(t *testing.T) {
	testbed.Program(t, "mosquitto")
	testbed.Program(t, "nats-server")
	testbed.Program(t, "etcd")
	chart := filepath.Join(t.TempDir(), "chart.svg")
	status, stdout, stderr := bench(t, "--attesa", testbed.Binary(t), "--rounds", "2", "--chart", chart)
	if status != 0 {
		t.Fatalf("status %d:\n%s", status, stderr)
	}
	qos0, qos1, _ := strings.Cut(stdout, "| Values at QoS 1 | Unit | Attesa | Mosquitto | Attesa ÷")
	both := []*figure{gatewayRate, devicesRate, pairMedian, releaseTime, pendingBytes, pubsubRate}
	for table, figures := range map[string][]*figure{
		qos0: append(both, exactBytes, crowdShare, idleMemory, neighbourTail, secureBytes),
		qos1: append(both, handoverRate, jobRate, backlogRate),
	} {
		for _, f := range figures {
			if !strings.Contains(table, "\n| "+f.title+" | "+f.unit.name+" | ") {
				t.Errorf("no row %q in:\n%s", f.title, table)
			}
		}
	}

	svg, err := os.ReadFile(chart)
	if err != nil {
		t.Fatal(err)
	}
	var drawn struct {
		Panels []struct {
			Bars []struct{} `xml:"rect"`
		} `xml:"g"`
	}
	if err := xml.Unmarshal(svg, &drawn); err != nil || len(drawn.Panels) != 6 || len(drawn.Panels[0].Bars) != 3 {
		t.Errorf("want 6 panels of 3 bars, and got %v from:\n%s", err, svg)
	}
}

// A spoiler changes what a server is sent.
type spoiler struct {
	client
	spoil func(client, class, value)
}

func (s spoiler) publish(k class, v value) { s.spoil(s.client, k, v) }

func spoiled(s server, spoil func(client, class, value)) *server {
	honest := s.protocol
	s.protocol = func(socket *socket, name string, qos byte) (client, error) {
		c, err := honest(socket, name, qos)
		return spoiler{c, spoil}, err
	}
	return &s
}

func TestAWrongValueFailsEveryWorkloadThatReceives(t *testing.T) {
	eachServer(t, func(t *testing.T, s server) {
		for _, w := range slices.DeleteFunc(slices.Clone(workloads), func(w workload) bool {
			return w.name == "footprint" || w.secure || w.synced != nil
		}) {
			var sent atomic.Int64
			s := spoiled(s, func(c client, k class, v value) {
				if sent.Add(1) == 2 {
					v[len(v)-1] = 'x'
				}
				c.publish(k, v)
			})
			if _, err := runTrial(t.Context(), s, w, 0, tinySize); err == nil ||
				!strings.Contains(err.Error(), `x" came for bench.`) {
				t.Errorf("%s: got %v", w.name, err)
			}
		}
	})
}

func TestALostOrDoubledValueFailsTheTrial(t *testing.T) {
	eachServer(t, func(t *testing.T, s server) {
		for copies, run := range map[int]func(*trial) error{0: gateway, 2: pubsub} {
			s := spoiled(s, func(c client, k class, v value) {
				n := 1
				if v == (class{k.group, 3}).value() {
					n = copies
				}
				for range n {
					c.publish(k, v)
				}
			})
			if _, err := runTrial(t.Context(), s, workload{run: run}, 0, tinySize); err == nil ||
				!strings.Contains(err.Error(), "wrong value") {
				t.Errorf("with %d copies: got %v", copies, err)
			}
		}
	})
}

func TestACycleAllocatesNothingInTheClient(t *testing.T) {
	eachServer(t, func(t *testing.T, s server) {
		var allocations float64
		_, err := runTrial(t.Context(), &s, workload{run: func(t *trial) error {
			pairs, err := t.pairs(1)
			var stop atomic.Bool
			stop.Store(true)
			allocations = testing.AllocsPerRun(100, func() {
				if err == nil {
					err = cycle(pairs[0], t.inFlight, &stop)
				}
			})
			return err
		}}, s.maxQoS, tinySize)
		if err != nil || allocations > 0 {
			t.Errorf("%v allocations; error %v", allocations, err)
		}
	})
}

func TestARunningServerIsUsedAndLeftRunning(t *testing.T) {
	s := testbed.Serve(t, testbed.Listen)
	status, stdout, stderr := bench(t, "--address", s.Address, "--pid", strconv.Itoa(s.Pid), "--rounds", "2")
	if status != 0 || !strings.Contains(stdout, "Unit | Attesa | Attesa ÷") ||
		!strings.Contains(stdout, gatewayRate.title) {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
	if status := s.Stop(); status != 0 {
		t.Errorf("the server ended with status %d", status)
	}
}

func TestARefusedWaitFailsTheRun(t *testing.T) {
	s := testbed.Serve(t, testbed.Listen,
		"--config", testbed.File(t, "attesa.yaml", "limits: {max_waits_per_client: 5}"))
	status, stdout, stderr := bench(t, "--address", s.Address, "--pid", strconv.Itoa(s.Pid), "--workloads", "pending")
	if status != 1 || stdout != "" || !strings.Contains(stderr, "max_waits_per_client") {
		t.Errorf("status %d:\n%s%s", status, stdout, stderr)
	}
}

func TestAServerThatCannotStartIsQuoted(t *testing.T) {
	program := filepath.Join(t.TempDir(), "attesa")
	if err := os.WriteFile(program, []byte("#!/bin/sh\necho out of order >&2\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	if status, _, stderr := bench(t, "--attesa", program, "--servers", "attesa"); status != 1 ||
		!strings.Contains(stderr, "did not start:\nout of order") {
		t.Errorf("status %d:\n%s", status, stderr)
	}
}

// These stop at the plan, so nothing is started or dialled whatever they find.
func TestBadUsageNamesTheCause(t *testing.T) {
	for args, want := range map[string]string{
		"--workloads gatway":                 `no workload "gatway"; choose among gateway, devices`,
		"--servers emqx":                     `no server "emqx"`,
		"--qos 2":                            `no QoS "2"`,
		"--rounds 0":                         "above zero",
		"gateway":                            "workloads go after --workloads",
		"--pid 1":                            "go together",
		"--address nowhere --pid 1":          "only to loopback",
		"--address 0.0.0.0:0 --pid 1":        "only to loopback",
		"--address 127.0.0.1:0 --pid -1":     "--pid -1",
		"--attesa ./absent":                  "absent",
		"--chart absent/chart.svg":           "--chart",
		"--attesa a --address b --pid 1":     "give only one",
		"--servers nats --address b --pid 1": "leaves attesa out",
	} {
		var out strings.Builder
		if _, err := parsePlan(strings.Fields(args), tinySize, &out, &out); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}
