package waiter

import (
	"context"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/table"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

const (
	// scanStride is how many slots of the table are read under one lock.
	scanStride = 512
	// scanTime is how long list and explain work on one request from a broker.
	// The rest is for another page, since other packets may be queued behind it.
	scanTime = 20 * time.Millisecond
)

// A sighting is a copy of a wait, for use after the table has been unlocked.
type sighting struct {
	wire.Terms
	slot              int
	id, user, replyTo string
	age, left         time.Duration // left is 0 without a timeout
	progress          []wire.Progress
}

// scan shows visit the pending waits that user may see, from cursor on, until
// it declines one or ctx ends. It returns where to go on, or 0 after the last.
func (w *Waiter) scan(ctx context.Context, user string, cursor int, visit func(*sighting) bool) (next int) {
	admin := w.Settings().Access.Rights(user).Admin()
	var seen []sighting
	for {
		seen = seen[:0]
		now := w.lock()
		for range scanStride {
			cursor = w.table.Page(cursor, 1, func(wait *table.Wait) bool {
				if due := wait.Deadline(); (admin || wait.User() == user) && (due == 0 || due > now) {
					seen = append(seen, sighting{
						Terms: wait.Terms(), slot: cursor, id: wait.ID(), user: wait.User(), replyTo: wait.ReplyTo(),
						age: max(0, now-wait.Since()), left: max(0, due-now), progress: slices.Clone(wait.Progress()),
					})
				}
				return true
			})
			if cursor == 0 {
				break
			}
		}
		w.mu.Unlock()
		for i := range seen {
			if !visit(&seen[i]) {
				return seen[i].slot
			}
		}
		if cursor == 0 || ctx.Err() != nil {
			return cursor
		}
	}
}

func (s *sighting) met(condition int) bool {
	return s.progress != nil && s.progress[condition].Match != nil
}

// concerns reports whether the wait names any class that f matches.
func (s *sighting) concerns(f class.Filter) bool {
	if s.Mode == wire.Barrier {
		return f.Matches(s.Barrier)
	}
	return slices.ContainsFunc(s.Conditions, func(c wire.Condition) bool { return slices.ContainsFunc(c.Filters, f.Overlaps) })
}

// describe spells the wait, with the conditions from first up to end.
func (s *sighting) describe(first, end int) wire.Pending {
	p := wire.Pending{
		ID: s.id, User: s.user, ReplyTo: s.replyTo, Mode: s.Mode.String(), Barrier: s.Barrier.String(), Parties: s.Parties,
		Follow: s.Follow, Durable: s.Durable, Age: wire.InSeconds(s.age),
	}
	if s.left > 0 {
		p.Left = new(wire.InSeconds(s.left))
	}
	for i := first; i < end; i++ {
		c := s.Conditions[i].Describe()
		c.Met = s.met(i)
		p.Conditions = append(p.Conditions, c)
	}
	return p
}

// List returns a page of the waits that user may see. It ends early with ctx.
func (w *Waiter) List(ctx context.Context, user string, l wire.List) wire.Listing {
	page, size := wire.Listing{Waits: []wire.Pending{}, Service: w.Service(user)}, 0
	arrived := map[class.Class]int{}
	page.Next = wire.Cursor(w.scan(ctx, user, l.Cursor, func(s *sighting) bool {
		if slices.ContainsFunc(l.Filters, func(f class.Filter) bool { return !s.concerns(f) }) {
			return true
		}
		p := s.describe(0, len(s.Conditions))
		if s.Mode == wire.Barrier {
			if _, known := arrived[s.Barrier]; !known {
				arrived[s.Barrier] = w.arrived(s.Barrier)
			}
			p.Arrived = arrived[s.Barrier]
		}
		size += len(wire.JSON(p)) + len(",")
		if n := len(page.Waits); n > 0 && (n >= l.Limit || size > w.pageBytes()) {
			return false
		}
		page.Waits = append(page.Waits, p)
		return true
	}))
	return page
}

// pageBytes keeps an answer well inside one packet.
func (w *Waiter) pageBytes() int {
	return int(min(wire.MaxPageBytes, w.Settings().Limits.MaxPacketSize/2))
}

func (w *Waiter) arrived(barrier class.Class) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.table.Arrived(barrier)
}

// Service returns what user may know of the waiter's state.
func (w *Waiter) Service(user string) wire.Service {
	s := wire.Service{Mode: wire.Embedded, Store: wire.NoStore}
	if w.remote != nil {
		s.Mode = wire.Upstream
	}
	if w.store != nil {
		if s.Store = wire.StoreOK; w.store.Err() != nil {
			s.Store = wire.StoreFailing
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if s.Ready = !w.suspended; w.Settings().Access.Rights(user).Admin() {
		s.Pending = new(w.table.Size().Pending)
	}
	return s
}

func (w *Waiter) handleList(r *request) link.Receipt {
	l, err := r.settings.parser().List(r.Payload)
	return w.inspect(r, l.Envelope, err, func(ctx context.Context) []byte { return wire.JSON(w.List(ctx, r.client.User(), l)) })
}

// inspect answers a request that only looks, with what look finds in its time.
func (w *Waiter) inspect(r *request, e wire.Envelope, err *wire.Error, look func(context.Context) []byte) link.Receipt {
	if err = r.open(e, err, true); err != nil {
		return w.reject(r, err)
	}
	ctx, cancel := context.WithTimeout(context.Background(), scanTime)
	defer cancel()
	w.answer(r, wire.Reply{ID: r.id, Status: wire.Done, Body: look(ctx)}, nil)
	return link.Receipt{}
}
