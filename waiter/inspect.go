package waiter

// This file lends the waits to package inspect, and answers the requests that only look.

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/hold"
	"github.com/attesa-mqtt/attesa/waiter/internal/inspect"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// scanTime is how long list and explain work on one request from a broker.
// The rest is for another page, since other packets may be queued behind it.
const scanTime = 20 * time.Millisecond

// Inspect returns what user may see of the waiter, for one answer.
func (w *Waiter) Inspect(user string) *inspect.Viewer {
	return inspect.NewViewer(inspected{w}, user, w.Settings().Access.Rights(user))
}

func (w *Waiter) viewerOf(r *request) *inspect.Viewer {
	user := r.client.User()
	return inspect.NewViewer(inspected{w}, user, w.Settings().Access.Rights(user).For(r.client.ID()))
}

// inspected is the waiter as an [inspect.Source].
type inspected struct{ *Waiter }

func (w inspected) Look(look func(now time.Duration, t *table.Table)) {
	now := w.lock()
	defer w.mu.Unlock()
	look(now, w.table)
}

func (w inspected) LookAtHolds(look func(now time.Duration, r *hold.Registry)) {
	now := w.lock()
	defer w.mu.Unlock()
	look(now, w.holds.Registry)
}

func (w inspected) Now() time.Duration        { return w.now() }
func (w inspected) History() *inspect.History { return &w.history }
func (w inspected) Limits() *limits.Limits    { return &w.Settings().Limits }

// Outcomes counts the waits that have ended since the start.
func (w *Waiter) Outcomes() stats.Outcomes { return w.history.Totals() }

// Service returns what user may know of the waiter's state.
func (w *Waiter) Service(user string) wire.Service {
	s := wire.Service{Mode: wire.Embedded, Store: wire.NoStore}
	if w.remote != nil {
		s.Mode = wire.Upstream
	}
	if leased, ok := w.broker.(link.Leased); ok {
		s.Lease = leased.Lease()
	}
	if w.store != nil {
		s.Store, s.Damage = wire.StoreOK, w.store.Damage()
		s.SetAside = s.Damage != nil
		if w.store.Err() != nil {
			s.Store = wire.StoreFailing
		}
	}
	if certificates := w.Settings().Certificates; certificates != nil {
		s.Certificates = certificates()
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
	if err == nil && l.Queue != "" {
		err = w.onlyFirstKnows()
	}
	return w.look(*r, l.Envelope, err, func(ctx context.Context, v *inspect.Viewer) []byte {
		return wire.JSON(v.List(ctx, l))
	})
}

func (w *Waiter) handleExplain(r *request) link.Receipt {
	e, err := r.settings.parser().Explain(r.Payload)
	return w.look(*r, e.Envelope, err, func(ctx context.Context, v *inspect.Viewer) []byte {
		return wire.JSON(v.Explain(ctx, e))
	})
}

// A finder returns the body of an answer. It ends early with ctx.
type finder func(ctx context.Context, v *inspect.Viewer) []byte

// look answers a request that changes nothing, with what find finds in its time.
// An embedded broker's other clients do not wait for that.
func (w *Waiter) look(r request, e wire.Envelope, err *wire.Error, find finder) link.Receipt {
	if err := r.open(e, err, true); err != nil {
		return w.reject(&r, err)
	}
	answer := func() error {
		ctx, cancel := context.WithTimeout(context.Background(), scanTime)
		defer cancel()
		v := w.viewerOf(&r)
		body := find(ctx, v)
		w.answer(&r, wire.Reply{ID: r.id, Status: wire.Done, Body: body, Quoted: v.Quoted()}, nil)
		w.broker.Flush()
		return nil
	}
	if w.embedded != nil {
		return link.Receipt{Rest: answer}
	}
	_ = answer()
	return link.Receipt{}
}
