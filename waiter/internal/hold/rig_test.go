package hold

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A disk is a store's contents.
type disk struct {
	records map[string][]byte
	jobs    map[QueueID][]StoredJob
}

func (d disk) clone() disk {
	copied := disk{maps.Clone(d.records), map[QueueID][]StoredJob{}}
	for id, jobs := range d.jobs {
		copied.jobs[id] = slices.Clone(jobs)
	}
	return copied
}

func (d disk) apply(c Changes) {
	for _, record := range c.Records {
		if record.Value == nil {
			delete(d.records, record.Key)
		} else {
			d.records[record.Key] = record.Value
		}
	}
	for _, id := range c.Removed {
		d.jobs[id.Queue] = slices.DeleteFunc(d.jobs[id.Queue], func(j StoredJob) bool { return j.Seq == id.Seq })
	}
	for _, id := range c.Dropped {
		delete(d.jobs, id)
	}
}

func (d disk) read(r Read) ([]StoredJob, error) {
	jobs := d.jobs[r.Queue.ID]
	first, _ := slices.BinarySearchFunc(jobs, r.From, func(j StoredJob, seq uint64) int {
		return int(j.Seq) - int(seq)
	})
	return slices.Clone(jobs[first:min(first+r.Count, len(jobs))]), nil
}

// A rig is a registry, and what a waiter and a store do around it. Syncs and
// reads happen only when it is told to.
type rig struct {
	*Registry
	t       *testing.T
	limits  limits.Limits
	now     time.Duration
	wall    time.Time
	rewound time.Duration

	written, synced disk
	lastSeq         map[QueueID]uint64
	afterSync       []func()
	reads           []func()

	pending map[string]*Request // by id
	absent  map[string]bool
	hidden  map[string]bool // topics that no user may receive

	onReply func(id string, reply wire.Reply)
	onEvent func(Effects)
}

func newRig(t *testing.T) *rig {
	g := &rig{t: t, limits: limits.Default(), now: time.Second, absent: map[string]bool{}, hidden: map[string]bool{}}
	g.synced = disk{records: map[string][]byte{}}
	g.onEvent = func(Effects) {}
	g.restart()
	return g
}

func (g *rig) Present(req *Request) bool { return !g.absent[req.Key.ID] }
func (g *rig) Wall() time.Time           { return g.wall }

func (g *rig) Shown(_ *Queue, job *Job) *wire.Match {
	if g.hidden[job.Match.Classes[0].Topic()] {
		return nil
	}
	return job.Match
}

func (g *rig) parse(text []byte) wire.Wait {
	wait, err := wire.Parser{Prefix: "attesa", Limits: &g.limits}.Wait(text)
	if err != nil {
		g.t.Fatalf("%s: %v", text, err)
	}
	return wait
}

// restart loses all that is not synced.
func (g *rig) restart() {
	g.written, g.afterSync, g.reads = g.synced.clone(), nil, nil
	g.Registry, g.pending, g.lastSeq = New(g, &g.limits), map[string]*Request{}, map[QueueID]uint64{}
	err := g.Restore(g.now, Stored{
		Records: g.written.records,
		Queues:  slices.Sorted(maps.Keys(g.written.jobs)),
		Rewound: g.rewound,
		Terms:   func(text []byte) (wire.Terms, error) { return g.parse(text).Terms, nil },
		Jobs:    g.written.read,
	})
	if err != nil {
		g.t.Fatal(err)
	}
	for q := range g.Queues() {
		g.lastSeq[q.ID] = q.LastSeq()
		for _, job := range g.written.jobs[q.ID] {
			g.lastSeq[q.ID] = max(g.lastSeq[q.ID], job.Seq)
		}
	}
	g.take()
}

func (g *rig) take() {
	effects := g.Take(g.now)
	g.written.apply(effects.Changes)
	for _, req := range effects.Cancelled {
		g.reply(req, wire.Reply{Status: wire.Cancelled})
	}
	for _, h := range effects.Granted {
		g.afterSync = append(g.afterSync, func() {
			if req := h.Request(); req != nil {
				g.reply(req, g.Confirm(g.now, h))
			}
		})
	}
	for _, read := range effects.Reads {
		found, _ := g.written.read(read) // the registry may change before it is told
		g.reads = append(g.reads, func() { g.Loaded(read, found) })
	}
	g.onEvent(effects)
}

func (g *rig) reply(req *Request, reply wire.Reply) {
	delete(g.pending, req.Key.ID)
	g.onReply(req.Key.ID, reply)
}

func (g *rig) sync() {
	g.synced = g.written.clone()
	g.run(&g.afterSync)
}

func (g *rig) run(steps *[]func()) {
	due := *steps
	*steps = nil
	for _, step := range due {
		step()
	}
	g.take()
}

// settle syncs and reads until nothing more happens.
func (g *rig) settle() {
	g.take()
	for g.sync(); len(g.reads)+len(g.afterSync) > 0; g.sync() {
		g.run(&g.reads)
	}
	g.sync()
}

// ask does with a request what the waiter does.
func (g *rig) ask(user, id, text string) {
	wait := g.parse([]byte(text))
	req := &Request{Claim: *wait.Claim, Key: wire.Key{ReplyTo: "r", ID: id}, User: user}
	g.Finish(g.now, req)
	outcome, err := g.Repeat(g.now, req)
	if outcome == nil && err == nil {
		err = g.Admit(g.now, req)
	}
	if outcome == nil && err == nil && req.Queue != "" {
		_, err = g.Open(g.now, req, &wait.Terms, []byte(text))
	}
	switch {
	case err != nil:
		g.onReply(id, wire.Reply{Status: wire.Rejected, Error: err})
	case outcome != nil:
		g.onReply(id, *outcome)
	default:
		g.pending[id] = req
		g.Enter(g.now, req)
	}
	g.take()
}

func (g *rig) withdraw(id string) {
	g.Withdraw(g.now, g.pending[id])
	delete(g.pending, id)
	g.take()
}

// collect gives a queue a match on a topic, whose value is the topic too.
func (g *rig) collect(q *Queue, topic string) (seq uint64) {
	c, err := class.FromTopic(topic)
	if err != nil {
		g.t.Fatal(err)
	}
	job := q.Collect("", &wire.Match{
		Classes: []class.Class{c},
		Value:   wire.Value{JSON: fmt.Appendf(nil, "[%q]", topic)},
	})
	head, value := job.Encode()
	g.lastSeq[q.ID]++
	g.written.jobs[q.ID] = append(g.written.jobs[q.ID], StoredJob{g.lastSeq[q.ID], slices.Concat(head, value)})
	g.afterSync = append(g.afterSync, func() { g.Collected(q, job.Gap) })
	return g.lastSeq[q.ID]
}

// advance lets time pass, and stops at each alarm as the waiter's timer would.
func (g *rig) advance(d time.Duration, each func()) {
	end := g.now + d
	for at := g.NextAlarm(); at != 0 && at <= end; at = g.NextAlarm() {
		g.now = max(g.now, at)
		each()
	}
	g.now = end
}

// describe says what a reply is in a few words.
func describe(reply wire.Reply) string {
	switch h := reply.Hold; {
	case reply.Error != nil:
		return string(reply.Error.Code)
	case h == nil:
		return string(reply.Status)
	case h.Seq == 0:
		return fmt.Sprintf("fence %d slot %d", h.Fence, h.Slot)
	default:
		value := strings.Trim(string(reply.Match.Value.JSON), `["]`)
		text := fmt.Sprintf("job %d %s attempt %d", h.Seq, value, h.Attempt)
		if reply.Gap {
			text += " gap"
		}
		return text
	}
}
