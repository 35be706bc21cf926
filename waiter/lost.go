package waiter

// This file stands in for a durable wait whose every record damage has taken. Only its key
// is known. That stays in use, so that the request does not start afresh when it is sent again.

import "github.com/attesa-mqtt/attesa/internal/wire"

// readStored returns the request of a stored wait. It gives one that has lost it the user of its reply topic.
func (w *Waiter) readStored(parser wire.Parser, record *wire.DurableWait) (wire.Wait, *wire.Error) {
	if len(record.Request) > 0 || record.Outcome == nil {
		return parser.Wait(record.Request)
	}
	settings := w.Settings()
	owner, _ := settings.Prefix.ReplyOwner(record.ReplyTo)
	if record.User == "" && !settings.Access.Open() && settings.Access.Admits(owner) {
		record.User = owner
	}
	return wire.Wait{
		Envelope: wire.Envelope{ID: record.ID},
		Terms:    wire.Terms{Mode: wire.AnyOf, Durable: true},
	}, nil
}
