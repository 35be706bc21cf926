package web

import (
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A reply is one of a wait's, ready to be written.
type reply struct {
	payload     wire.Payload
	sources     wire.Sources
	status      wire.Status
	code        int
	armed, last bool
}

func newReply(payload wire.Payload, r *wire.Reply) reply {
	return reply{
		payload: payload, status: r.Status, code: codeOf(r),
		armed: r.Status == wire.Armed, last: r.Status != wire.Armed && r.Seq == 0,
	}
}

func (r *reply) size() int64 {
	const overhead = 128
	return int64(r.payload.Len() + len(r.sources) + overhead)
}

// withhold makes r what takes its place, and reports whether anything does.
func (r *reply) withhold() (ok bool) {
	r.payload, ok = r.sources.Withhold(r.payload, 0)
	if r.status != wire.Timeout {
		r.code = codeOf(&wire.Reply{Status: wire.Rejected, Error: wire.ErrWithdrawn})
	}
	return ok
}

// An inbox holds a wait's replies until its request has written them.
type inbox struct {
	wait   *openWait
	limits *limits.Limits
	shared *atomic.Int64 // the bytes in all inboxes
	wake   chan struct{}

	mu      sync.Mutex
	replies []reply
	bytes   int64
	ended   bool // what follows is a later wait's, of the same id
}

func newInbox(wait *openWait, shared *atomic.Int64, l *limits.Limits) *inbox {
	return &inbox{wait: wait, limits: l, shared: shared, wake: make(chan struct{}, 1)}
}

// hear never drops a reply. Past a limit it has the waiter end a follow instead.
func (in *inbox) hear(payload wire.Payload, sources wire.Sources, said wire.Reply) link.Fate {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.ended {
		return link.Queued
	}
	r, lagging := newReply(payload, &said), len(in.replies) > 0
	r.sources = sources
	in.replies, in.ended = append(in.replies, r), r.last
	if in.ended {
		in.wait.ended.Store(true)
	}
	in.charge(r.size())
	select {
	case in.wake <- struct{}{}:
	default:
	}
	if lagging &&
		(in.bytes > int64(in.limits.MaxQueuedBytesPerClient) || in.shared.Load() > int64(in.limits.MaxQueuedBytes)) {
		return link.Behind
	}
	return link.Queued
}

func (in *inbox) charge(bytes int64) {
	in.bytes += bytes
	in.shared.Add(bytes)
}

func (in *inbox) take() (r reply, ok bool) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if len(in.replies) == 0 {
		return reply{}, false
	}
	r, in.replies[0] = in.replies[0], reply{}
	in.replies = in.replies[1:]
	in.charge(-r.size())
	return r, true
}

func (in *inbox) empty() bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	return len(in.replies) == 0
}

// discard gives up what is unread, once nothing more can be heard.
func (in *inbox) discard() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.charge(-in.bytes)
}
