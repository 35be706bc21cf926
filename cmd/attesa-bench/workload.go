package main

import (
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// A size says how large and long the workloads are.
type size struct {
	duration time.Duration // of a timed run
	rest     time.Duration // before reading memory, or releasing connections

	gatewayPairs, inFlight int
	devicePairs            int
	connections, releases  int
	pending, crowd         int // waits
	waitsPerConnection     int // of those; both are multiples of it
	contenders, jobs       int
}

// fullSize is what the figures' titles describe.
var fullSize = size{
	duration: 800 * time.Millisecond, rest: 100 * time.Millisecond,
	gatewayPairs: 4, inFlight: 256,
	devicePairs: 64,
	connections: 5_000, releases: 3,
	pending: 100_000, crowd: 1_000_000, waitsPerConnection: 2_000,
	contenders: 8, jobs: 3_000,
}

// A workload records figures about a server.
type workload struct {
	name   string
	about  string
	run    func(*trial) error
	maxQoS byte
	// peersOnce spares the peers all rounds but the first: the workload is slow,
	// and their memory hardly varies.
	peersOnce bool
	secure    bool // over TLS
	// synced is set if all is to be on disk before it is confirmed. It reports whether a server can take part.
	synced func(*syncedClients) bool
}

var workloads = []workload{
	{name: "gateway", about: "4 pairs of connections, 256 waits in flight on each", run: gateway, maxQoS: 1},
	{name: "devices", about: "64 pairs, one wait on each", run: devices, maxQoS: 1},
	{name: "pair", about: "one pair, and the time that a cycle takes", run: onePair, maxQoS: 1},
	{name: "neighbour", about: "the same, while another pair publishes as fast as it can", run: neighbour},
	{name: "release", about: "one message releases 5,000 connections", run: release, maxQoS: 1},
	{
		name:      "pending",
		about:     "memory for 100,000 waits on a class and all below it",
		run:       pending,
		maxQoS:    1,
		peersOnce: true,
	},
	{name: "exact", about: "the same with exact topics, which are cheaper on Mosquitto", run: exact, peersOnce: true},
	{
		name:      "crowd",
		about:     "the gateway, and memory, with 1,000,000 other waits pending",
		run:       crowded,
		peersOnce: true,
	},
	{name: "pubsub", about: "the gateway's pairs on standing subscriptions, with no waits", run: pubsub, maxQoS: 1},
	{name: "footprint", about: "the program's size, idle memory, and memory for 5,000 connections", run: footprint},
	{
		name:      "tls",
		about:     "memory for 5,000 connections over TLS, which NATS is not asked for",
		run:       secureFootprint,
		peersOnce: true,
		secure:    true,
	},
	{
		name:   "lock",
		about:  "8 contenders hand one lock on, all synced, on Attesa and etcd",
		run:    handovers,
		synced: func(c *syncedClients) bool { return c.contender != nil },
	},
	{
		name:   "queue",
		about:  "8 workers share the jobs of a queue, all synced, on Attesa and NATS JetStream",
		run:    workQueue,
		synced: func(c *syncedClients) bool { return c.worker != nil },
	},
}

func gateway(t *trial) error {
	return t.throughput(t.gatewayPairs, cycle, t.inFlight, gatewayRate, gatewayCPU, gatewayMemory)
}

func devices(t *trial) error {
	return t.throughput(t.devicePairs, cycle, 1, devicesRate, devicesCPU, devicesMemory)
}

func pubsub(t *trial) error {
	return t.throughput(t.gatewayPairs, stream, t.inFlight, pubsubRate, pubsubCPU, pubsubMemory)
}

func pending(t *trial) error { return t.holding(client.armTree, pendingBytes) }

func exact(t *trial) error { return t.holding(client.arm, exactBytes) }

// throughput records the rate first.
func (t *trial) throughput(n int, l loop, inFlight int, rate, cpu, memory *figure) error {
	pairs, err := t.pairs(n)
	if err != nil {
		return err
	}
	pace, err := t.drive(pairs, l, inFlight)
	t.record(rate, pace.perSecond)
	t.record(cpu, pace.cpuEach)
	t.record(memory, t.resident())
	return err
}

func onePair(t *trial) error {
	pairs, err := t.pairs(1)
	if err != nil {
		return err
	}
	pairs[0].timed = true
	pace, err := t.drive(pairs, cycle, 1)
	if err != nil {
		return err
	}
	t.record(pairMedian, median(pairs[0].cycleTimes))
	t.record(pairTail, quantile(pairs[0].cycleTimes, 0.99))
	t.record(pairCPU, pace.cpuEach)
	return nil
}

func neighbour(t *trial) error {
	pairs, err := t.pairs(2)
	if err != nil {
		return err
	}
	quiet := pairs[0]
	quiet.timed = true
	_, err = t.drive(pairs, func(p *pair, _ int, stop *atomic.Bool) error {
		if p == quiet {
			return cycle(p, 1, stop)
		}
		return stream(p, 4*t.inFlight, stop)
	}, 1)
	if err != nil {
		return err
	}
	t.record(neighbourMedian, median(quiet.cycleTimes))
	t.record(neighbourTail, quantile(quiet.cycleTimes, 0.99))
	return nil
}

func release(t *trial) error {
	waiters, err := t.connect(t.connections)
	if err != nil {
		return err
	}
	publisher, err := t.publisher()
	if err != nil {
		return err
	}
	group := t.group()
	if _, err := t.releaseOnce(waiters, publisher, class{group, 0}); err != nil { // to warm up
		return err
	}
	times, cpu := make([]float64, t.releases), t.cpu()
	for i := range times {
		took, err := t.releaseOnce(waiters, publisher, class{group, 1 + i})
		if err != nil {
			return err
		}
		times[i] = took.Seconds()
	}
	t.record(releaseTime, median(times))
	t.record(releaseCPU, (t.cpu()-cpu).Seconds()/float64(t.releases*t.connections))
	return nil
}

// releaseOnce arms every waiter, and times one message until the last has it.
func (t *trial) releaseOnce(waiters []connection, publisher connection, k class) (time.Duration, error) {
	var armed sync.WaitGroup
	var sent time.Time
	armed.Add(len(waiters))
	err := t.together(len(waiters)+1, func(i int) error {
		if i == len(waiters) {
			armed.Wait()
			time.Sleep(t.rest)
			sent = time.Now()
			publisher.publish(k, k.value())
			return publisher.socket.flush()
		}
		waiters[i].arm(k)
		err := waiters[i].confirmation()
		armed.Done()
		if err != nil {
			return err
		}
		return waiters[i].delivery(k)
	})
	return time.Since(sent), err
}

func (t *trial) holding(arm func(client, class), bytesEach *figure) error {
	c, err := t.crowdOf(t.pending, arm)
	if err != nil {
		return err
	}
	bytes, err := c.growTo(t.pending)
	if err != nil {
		return err
	}
	t.record(bytesEach, bytes)
	return c.sample()
}

// crowdRun lengthens the run so that it spans whole collections of a large heap.
// A short one would measure only whether it had met one.
const crowdRun = 15

func crowded(t *trial) error {
	t.duration *= crowdRun
	// On a server of its own, so that its garbage is not taken for the crowd's memory.
	alone, err := runTrial(t.ctx, t.server, workload{run: gateway}, t.qos, t.size)
	if err != nil {
		return err
	}
	c, err := t.crowdOf(t.crowd, client.arm)
	if err != nil {
		return err
	}
	few, err := c.growTo(t.pending)
	if err != nil {
		return err
	}
	many, err := c.growTo(t.crowd)
	if err != nil {
		return err
	}
	if err := t.throughput(t.gatewayPairs, cycle, t.inFlight, crowdRate, crowdCPU, crowdMemory); err != nil {
		return err
	}
	t.record(crowdShare, t.readings[0].amount/alone[0].amount)
	t.record(crowdBytes, many)
	t.record(crowdGrowth, many/few)
	return c.sample()
}

func footprint(t *trial) error {
	program, err := os.Stat(fmt.Sprintf("/proc/%d/exe", t.process.pid))
	if err != nil {
		return err
	}
	idle := t.resident()
	err = t.holdConnections(connectionBytes)
	t.record(idleMemory, idle)
	t.record(programSize, float64(program.Size()))
	return err
}

func secureFootprint(t *trial) error { return t.holdConnections(secureBytes) }

// holdConnections records the memory of connections that have each had a wait.
func (t *trial) holdConnections(bytesEach *figure) error {
	publisher, err := t.publisher()
	if err != nil {
		return err
	}
	idle := t.resident()
	waiters, err := t.connect(t.connections)
	if err != nil {
		return err
	}
	_, err = t.releaseOnce(waiters, publisher, class{t.group(), 0})
	t.record(bytesEach, (t.resident()-idle)/float64(t.connections))
	return err
}
