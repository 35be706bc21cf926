package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// patience is how long a trial may take beyond its timed parts.
const patience = 2 * time.Minute

// A trial is one workload on one freshly started server. Its first failure
// closes all its connections, which ends whatever still waits on them.
type trial struct {
	size
	ctx     context.Context
	fail    context.CancelCauseFunc
	server  *server
	process *process
	qos     byte

	readings []reading
	groups   int
	readers  sync.WaitGroup // of publishers' connections
}

// A reading is one measurement of a figure.
type reading struct {
	figure *figure
	amount float64
}

func runTrial(ctx context.Context, s *server, w workload, qos byte, size size) ([]reading, error) {
	dir, err := os.MkdirTemp("", "attesa-bench")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	p, err := s.start(ctx, dir, w)
	if err != nil {
		return nil, err
	}
	t := &trial{size: size, server: s, process: p, qos: qos}
	t.ctx, t.fail = context.WithCancelCause(ctx)
	limit := patience + 3*crowdRun*size.duration
	watchdog := time.AfterFunc(limit, func() {
		t.fail(fmt.Errorf("unfinished after %s: a message is lost, or the server is stuck", limit))
	})
	defer watchdog.Stop()

	t.fail(w.run(t)) // with nil, the cause is context.Canceled
	t.readers.Wait()
	log := p.stop()
	//nolint:errorlint // only this very error means success
	if err := context.Cause(t.ctx); err != context.Canceled || ctx.Err() != nil {
		return nil, fmt.Errorf("%w\n%s", err, log)
	}
	return t.readings, nil
}

func (t *trial) record(f *figure, amount float64) {
	t.readings = append(t.readings, reading{f, amount})
}

// group returns a part of the class tree that nothing else uses.
func (t *trial) group() int {
	t.groups++
	return t.groups
}

// logins keeps client ids apart on a server that outlives a trial.
var logins atomic.Int64

// A connection is a client that has logged in.
type connection struct {
	client
	socket *socket
}

func (t *trial) connect(n int) ([]connection, error) {
	connections := make([]connection, n)
	for i := range connections {
		conn, err := new(net.Dialer).DialContext(t.ctx, "tcp", t.process.address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(t.ctx, func() { conn.Close() })
		s := newSocket(conn)
		if t.process.tls != nil {
			s = newSocket(tls.Client(conn, t.process.tls))
		}
		c, err := t.server.protocol(s, fmt.Sprintf("bench%07d", logins.Add(1)), t.qos)
		if err != nil {
			return nil, fmt.Errorf("connection %d of %d: %w", i+1, n, err)
		}
		connections[i] = connection{c, s}
	}
	return connections, nil
}

// publisher returns a connection that the caller only writes to, and flushes.
func (t *trial) publisher() (connection, error) {
	connections, err := t.connect(1)
	if err != nil {
		return connection{}, err
	}
	c := connections[0]
	c.socket.sends = nil
	t.readers.Go(func() {
		for t.ctx.Err() == nil {
			if _, err := c.next(); err != nil {
				t.fail(fmt.Errorf("publishing: %w", err))
			}
		}
	})
	return c, nil
}

// confirmation reads the next event, which must be one.
func (c connection) confirmation() error {
	e, err := c.next()
	if err == nil && !e.confirms {
		err = fmt.Errorf("wrong answer: a confirmation was due, and %q came", e.value)
	}
	return err
}

// delivery reads the next event, which must be the class's value.
func (c connection) delivery(k class) error {
	e, err := c.next()
	if err != nil {
		return err
	}
	return e.check(k, k.value())
}

// together runs do(0) to do(n-1) at once, and returns the trial's first failure.
func (t *trial) together(n int, do func(int) error) error {
	var all sync.WaitGroup
	for i := range n {
		all.Go(func() {
			if err := do(i); err != nil {
				t.fail(err)
			}
		})
	}
	all.Wait()
	return context.Cause(t.ctx)
}

// cpu returns the CPU time that the server has used so far.
func (t *trial) cpu() time.Duration {
	used, err := cpuTime(t.process.pid)
	if err != nil {
		t.fail(err)
	}
	return used
}

// resident returns the server's resident bytes, once it has had a moment's rest.
func (t *trial) resident() float64 {
	time.Sleep(t.rest)
	bytes, err := residentBytes(t.process.pid)
	if err != nil {
		t.fail(err)
	}
	return float64(bytes)
}
