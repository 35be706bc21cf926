package waiter

import (
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/inspect"
)

func (w *Waiter) handleClients(r *request) link.Receipt {
	c, err := r.settings.parser().Clients(r.Payload)
	if err = r.open(c.Envelope, err, true); err != nil {
		return w.reject(r, err)
	}
	return w.askRoster(*r, func(roster link.Roster, user string, v *inspect.Viewer) ([]byte, *wire.Error) {
		page := roster.Clients(user, c)
		if c.ClientID != "" {
			v.AddTopics(&page)
		}
		return wire.JSON(page), nil
	})
}

func (w *Waiter) handleDisconnect(r *request) link.Receipt {
	d, err := r.settings.parser().Disconnect(r.Payload)
	if err = r.open(d.Envelope, err, false); err != nil {
		return w.reject(r, err)
	}
	return w.askRoster(*r, func(roster link.Roster, user string, _ *inspect.Viewer) ([]byte, *wire.Error) {
		done, err := roster.Disconnect(user, d)
		return wire.JSON(done), err
	})
}

// A rosterQuestion returns the body of an answer for user.
type rosterQuestion func(roster link.Roster, user string, v *inspect.Viewer) ([]byte, *wire.Error)

// askRoster answers from the receipt, since the broker may take a while.
func (w *Waiter) askRoster(r request, ask rosterQuestion) link.Receipt {
	roster, ok := w.broker.(link.Roster)
	if !ok {
		return w.reject(&r, link.ErrNoRoster)
	}
	return link.Receipt{Rest: func() error {
		v := w.viewerOf(&r)
		if body, err := ask(roster, r.client.User(), v); err != nil {
			w.reject(&r, err)
		} else if r.answerable() {
			w.answer(&r, wire.Reply{ID: r.id, Status: wire.Done, Body: body, Quoted: v.Quoted()}, nil)
		}
		w.broker.Flush()
		return nil
	}}
}
