package web

import (
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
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
	wait    *openWait
	limits  *limits.Limits
	shared  *atomic.Int64 // the bytes in all inboxes
	replies *queue.Queue[reply]
	wake    queue.Signal

	hearing sync.Mutex
	ended   bool // what follows is a later wait's, of the same id
}

func newInbox(wait *openWait, shared *atomic.Int64, l *limits.Limits) *inbox {
	replies := queue.New[reply](int(min(l.MaxQueuedBytesPerClient, queue.NoLimit)))
	return &inbox{wait: wait, limits: l, shared: shared, replies: replies, wake: replies.Added()}
}

// hear never drops a reply. Past a limit it has the waiter end a follow instead.
func (in *inbox) hear(payload wire.Payload, sources wire.Sources, said wire.Reply) link.SendResult {
	in.hearing.Lock()
	defer in.hearing.Unlock()
	if in.ended {
		return link.Queued
	}
	r := newReply(payload, &said)
	r.sources = sources
	if r.last {
		in.ended = true
		in.wait.ended.Store(true)
	}
	lagging := !in.empty()
	total := in.shared.Add(r.size())
	fitted := in.replies.Force(r, int(r.size()))
	if !fitted || lagging && total > int64(in.limits.MaxQueuedBytes) {
		return link.Behind
	}
	return link.Queued
}

func (in *inbox) take() (r reply, ok bool) {
	r, ok = in.replies.TryTake()
	if ok {
		in.shared.Add(-r.size())
	}
	return r, ok
}

func (in *inbox) empty() bool { return in.replies.Len() == 0 }

// discard gives up what is unread, once nothing more can be heard.
func (in *inbox) discard() { in.shared.Add(-int64(in.replies.Size())) }
