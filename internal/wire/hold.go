package wire

// This file has what locks and queues add to requests and replies.

import (
	"strconv"
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// The bounds of a lease, beside limits.max_lease.
const (
	DefaultLease  = 10 * time.Second
	ShortestLease = time.Millisecond
)

// A Fence names a hold. It rises with every hold that the service gives, and is never 0.
type Fence uint64

func (f Fence) String() string { return strconv.FormatUint(uint64(f), 10) }

// ParseFence reads a fence's decimal digits.
func ParseFence(text string) (_ Fence, ok bool) {
	n, err := strconv.ParseUint(text, 10, 63)
	return Fence(n), err == nil && n > 0
}

// A Claim is what a request on the wait topic asks to hold: a slot of Lock, or a job of Queue.
type Claim struct {
	Lock     class.Class
	Slots    int
	Queue    string
	Lease    time.Duration
	Attempts int    // after which the job is given up; 0 for never
	Worker   string // whose earlier hold and request end
	Release  Fence  // of a job that is finished first
}

// same reports whether both ask for the same thing. Either may be nil.
func (c *Claim) same(d *Claim) bool {
	if c == nil || d == nil {
		return c == d
	}
	return c.Lock == d.Lock && c.Slots == d.Slots && c.Queue == d.Queue && c.Worker == d.Worker
}

// IsQueue reports whether t are those of a queue's standing wait, which no request can make.
func (t *Terms) IsQueue() bool { return t.Claim != nil && t.Follow }

// Held describes a hold in a [Listing].
type Held struct {
	Fence   Fence   `json:"fence,omitempty"` // absent if its user has lost the right to it
	ID      string  `json:"id,omitempty"`
	User    string  `json:"user,omitempty"`
	ReplyTo string  `json:"reply_to,omitempty"`
	Lock    string  `json:"lock,omitempty"`
	Slot    *int    `json:"slot,omitempty"`
	Slots   int     `json:"slots,omitempty"`
	Queue   string  `json:"queue,omitempty"`
	Seq     uint64  `json:"seq,omitempty"`
	Attempt int     `json:"attempt,omitempty"`
	Worker  string  `json:"worker,omitempty"`
	Lease   Seconds `json:"lease"`
	Left    Seconds `json:"left"`
}

// A Hold is the part of an outcome that gives a slot or a job.
type Hold struct {
	Fence   Fence
	Lease   time.Duration
	Slot    int    // of a lock
	Seq     uint64 // of a job, from 1
	Attempt int    // of a job, from 1
}

// append adds the hold's fields to an open object.
func (h *Hold) append(out []byte) []byte {
	out = strconv.AppendUint(append(out, `,"fence":`...), uint64(h.Fence), 10)
	out = strconv.AppendFloat(append(out, `,"lease":`...), float64(InSeconds(h.Lease)), 'f', -1, 64)
	if h.Seq == 0 {
		return strconv.AppendInt(append(out, `,"slot":`...), int64(h.Slot), 10)
	}
	out = strconv.AppendUint(append(out, `,"seq":`...), h.Seq, 10)
	return strconv.AppendInt(append(out, `,"attempt":`...), int64(h.Attempt), 10)
}

// longestHold is one that no outcome of c takes more bytes to write.
func (c *Claim) longestHold() *Hold {
	h := &Hold{Fence: 1 << 53, Lease: c.Lease, Slot: c.Slots}
	if c.Queue != "" {
		h.Seq, h.Attempt = 1<<40, 1<<20
	}
	return h
}

// A Renewal is a request on the renew topic.
type Renewal struct {
	Envelope
	Fence Fence
}

// A Release is a request on the release topic.
type Release struct {
	Envelope
	Fence  Fence
	Failed bool // the job is to go out again
}

var (
	renewFields   = []string{"fence", "reply_to", "id"}
	releaseFields = []string{"fence", "failed", "reply_to", "id"}
)

// Renewal reads a request on the renew topic.
func (p Parser) Renewal(payload []byte) (Renewal, *Error) {
	release, err := p.fenced(payload, renewFields)
	return Renewal{release.Envelope, release.Fence}, err
}

// Release reads a request on the release topic.
func (p Parser) Release(payload []byte) (Release, *Error) { return p.fenced(payload, releaseFields) }

func (p Parser) fenced(payload []byte, known []string) (Release, *Error) {
	r := reader{Parser: p}
	var release Release
	r.request(payload, known, func(f field) {
		switch f.name {
		case "fence":
			release.Fence = r.fence(f)
		case "failed":
			release.Failed = r.flag(f)
		default:
			r.envelope(&release.Envelope, f)
		}
	})
	if release.Fence == 0 {
		r.fail(BadRequest, `name the hold by the fence of its outcome, as in "fence":1798690958000000`)
	}
	return release, r.err
}

// fence also takes the digits in quotes, as a script that has them in a variable may send them.
func (r *reader) fence(f field) Fence {
	fence, ok := ParseFence(f.Text())
	if !ok {
		r.fail(BadRequest, "%s must be an outcome's fence with all its digits, as in 1798690958000000", f.name)
	}
	return fence
}

// claim reads one of the fields that only locks and queues have.
func (r *reader) claim(w *Wait, f field) {
	if w.Claim == nil {
		w.Claim = new(Claim)
	}
	switch c := w.Claim; f.name {
	case "lock":
		c.Lock = cloneClasses([]class.Class{r.class(r.text(f))})[0]
	case "slots":
		c.Slots = r.count(f)
	case "queue":
		c.Queue = r.label(f)
	case "lease":
		c.Lease = r.duration(f)
	case "attempts":
		c.Attempts = r.count(f)
	case "worker":
		c.Worker = r.label(f)
	case "release":
		c.Release = r.fence(f)
	}
}

// label reads a name that must not be empty.
func (r *reader) label(f field) string {
	name := r.name(f)
	if name == "" {
		r.fail(BadRequest, "%s is empty; give it a name", f.name)
	}
	return name
}

// checkClaim refuses a lock or a queue that makes no sense, and fills in its
// defaults. conditions counts the fields that say what else the request waits for.
func (r *reader) checkClaim(w *Wait, conditions int) {
	c := w.Claim
	isLock, isQueue := c.Lock != class.Class{}, c.Queue != ""
	switch {
	case !isLock && !isQueue:
		r.fail(BadRequest, `slots, lease, attempts, worker and release need a "lock" or a "queue"`)
	case isLock && (isQueue || conditions > 0):
		r.fail(BadRequest, "a lock waits for nothing else; leave out queue, message_class, any_of, all_of and barrier")
	case isLock && (c.Attempts > 0 || c.Worker != "" || c.Release != 0):
		r.fail(BadRequest, "attempts, worker and release belong to a queue, not to a lock")
	case isQueue && c.Slots > 0:
		r.fail(BadRequest, "slots belongs to a lock, not to a queue")
	case w.Mode == AllOf || w.Mode == Barrier:
		r.fail(BadRequest, "a queue takes one condition or any_of, not all_of or barrier")
	case w.Follow || w.Durable:
		r.fail(BadRequest, "follow and durable do not combine with a lock or a queue; holds and jobs are stored anyway")
	case conditions == 0 && (w.Raw || w.Select != nil):
		r.fail(BadRequest, "raw and select belong beside a queue's message_class or any_of")
	case c.Slots > r.Limits.MaxHolds:
		r.fail(Limit, "%d slots could never be held at once; limits.max_holds is %d", c.Slots, r.Limits.MaxHolds)
	case c.Lease > r.Limits.MaxLease:
		r.fail(Limit, "a lease of %s is over limits.max_lease (%s); take a shorter one, and renew it",
			c.Lease, r.Limits.MaxLease)
	case c.Lease != 0 && c.Lease < ShortestLease:
		r.fail(BadRequest, "lease must be at least %s", ShortestLease)
	}
	if c.Lease == 0 {
		c.Lease = min(DefaultLease, r.Limits.MaxLease)
	}
	switch {
	case isLock:
		w.Mode, c.Slots = Lock, max(1, c.Slots)
	case conditions == 0:
		w.Mode = Job
	}
}
