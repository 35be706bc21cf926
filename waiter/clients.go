package waiter

import (
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

var errNoRoster = wire.Errorf(wire.Unsupported, "only the embedded broker knows its clients; ask the broker that they connect to")

// Clients returns a page of the sessions that user may see.
func (w *Waiter) Clients(user string, c wire.Clients) (wire.Roster, *wire.Error) {
	if roster, ok := w.broker.(link.Roster); ok {
		return roster.Clients(user, c), nil
	}
	return wire.Roster{}, errNoRoster
}

// Disconnect ends a connection that user may see, and perhaps its session.
func (w *Waiter) Disconnect(user string, d wire.Disconnect) (wire.Disconnection, *wire.Error) {
	if roster, ok := w.broker.(link.Roster); ok {
		return roster.Disconnect(user, d)
	}
	return wire.Disconnection{}, errNoRoster
}

// Bridges describes the broker's bridges, if it has any.
func (w *Waiter) Bridges() []wire.Bridge {
	if roster, ok := w.broker.(link.Roster); ok {
		return roster.Bridges()
	}
	return nil
}

// PublishPlain publishes on a topic as a device of that user would.
func (w *Waiter) PublishPlain(user, topic string, payload []byte, retain bool) (matched int, err *wire.Error) {
	if plain, ok := w.broker.(link.Plain); ok {
		return plain.PublishPlain(user, topic, payload, retain)
	}
	return 0, wire.Errorf(wire.Unsupported, "this broker takes no plain publishes from the waiter; publish a class instead")
}

func (w *Waiter) handleClients(r *request) link.Receipt {
	c, err := r.settings.parser().Clients(r.Payload)
	if err = r.open(c.Envelope, err, true); err != nil {
		return w.reject(r, err)
	}
	return w.askRoster(*r, func(user string) ([]byte, *wire.Error) {
		page, err := w.Clients(user, c)
		return wire.JSON(page), err
	})
}

func (w *Waiter) handleDisconnect(r *request) link.Receipt {
	d, err := r.settings.parser().Disconnect(r.Payload)
	if err = r.open(d.Envelope, err, false); err != nil {
		return w.reject(r, err)
	}
	return w.askRoster(*r, func(user string) ([]byte, *wire.Error) {
		done, err := w.Disconnect(user, d)
		return wire.JSON(done), err
	})
}

// askRoster answers from the receipt, since the broker may take a while.
func (w *Waiter) askRoster(r request, ask func(user string) ([]byte, *wire.Error)) link.Receipt {
	if _, ok := w.broker.(link.Roster); !ok {
		return w.reject(&r, errNoRoster)
	}
	return link.Receipt{Rest: func() error {
		if body, err := ask(r.client.User()); err != nil {
			w.reject(&r, err)
		} else if r.answerable() {
			w.answer(&r, wire.Reply{ID: r.id, Status: wire.Done, Body: body}, nil)
		}
		w.broker.Flush()
		return nil
	}}
}
