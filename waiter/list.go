package waiter

import (
	"context"
	"slices"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

const (
	// scanStride is how many slots of the table are read under one lock.
	scanStride = 512
	// scanTime is how long list and explain work on one request from a broker.
	// The rest is for another page, since other packets may be queued behind it.
	scanTime = 20 * time.Millisecond
)

// List returns a page of the waits and kept outcomes that user may see. It ends early with ctx.
func (w *Waiter) List(ctx context.Context, user string, l wire.List) wire.Listing {
	return w.newViewer(user, "").list(ctx, l)
}

func (v *viewer) list(ctx context.Context, l wire.List) wire.Listing {
	var (
		page = wire.Listing{Waits: []wire.Pending{}, Service: v.Service(v.user)}
		size int
		seen []sighting
	)
	take := func(now time.Duration, slot int, wait *table.Wait) { seen = append(seen, v.sight(now, slot, wait)) }
	page.Next = wire.Cursor(v.scan(ctx, l.Cursor, take, func() (resume int, stop bool) {
		for i := range seen {
			s := &seen[i]
			if slices.ContainsFunc(l.Filters, func(f class.Filter) bool { return !s.concerns(f) }) {
				continue
			}
			p := v.describe(s, 0, len(s.Conditions))
			size += len(wire.JSON(p)) + len(",")
			switch n := len(page.Waits) + len(page.Outcomes); {
			case n > 0 && (n >= l.Limit || size > wire.PageBytes(&v.Settings().Limits)):
				return s.slot, true
			case s.outcome != nil:
				page.Outcomes = append(page.Outcomes, p)
			default:
				page.Waits = append(page.Waits, p)
			}
		}
		seen = seen[:0]
		return 0, false
	}))
	return page
}

// Service returns what user may know of the waiter's state.
func (w *Waiter) Service(user string) wire.Service {
	s := wire.Service{Mode: wire.Embedded, Store: wire.NoStore}
	if w.remote != nil {
		s.Mode = wire.Upstream
	}
	if w.store != nil {
		s.Store, s.SetAside = wire.StoreOK, w.store.SetAside() != ""
		if w.store.Err() != nil {
			s.Store = wire.StoreFailing
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	s.Ready = !w.suspended && (w.remote == nil || !w.remote.Lagging())
	if w.Settings().Access.Rights(user).Admin() {
		s.Pending = new(w.table.Size().Pending)
	}
	return s
}

func (w *Waiter) handleList(r *request) link.Receipt {
	l, err := r.settings.parser().List(r.Payload)
	return w.inspect(*r, l.Envelope, err, func(ctx context.Context, v *viewer) []byte { return wire.JSON(v.list(ctx, l)) })
}

// inspect answers a request that only looks, with what look finds in its time.
// An embedded broker's other clients do not wait for that.
func (w *Waiter) inspect(r request, e wire.Envelope, err *wire.Error, look func(context.Context, *viewer) []byte) link.Receipt {
	if err := r.open(e, err, true); err != nil {
		return w.reject(&r, err)
	}
	answer := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), scanTime)
		defer cancel()
		v := w.newViewer(r.client.User(), r.client.ID())
		body := look(ctx, v)
		w.answer(&r, wire.Reply{ID: r.id, Status: wire.Done, Body: body, Quoted: v.quotes.Classes}, nil)
		w.broker.Flush()
		return nil
	}
	if w.embedded != nil {
		return link.Receipt{Rest: answer}
	}
	_ = answer()
	return link.Receipt{}
}
