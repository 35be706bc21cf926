package waiter

import (
	"fmt"
	"math"

	"github.com/attesa-mqtt/attesa/internal/base/parallel"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// Start resumes the durable waits, holds and queues that data_dir had. Each is checked against
// the grants of today, but not against today's limits or prefix.
func (w *Waiter) Start(contents *store.Contents) error {
	w.read = readAmong(contents.Waits)
	lenient := wire.Parser{Prefix: "$", Stored: true, Limits: &limits.Limits{
		MaxRequestSize: math.MaxInt64, MaxTopicLength: math.MaxInt, MaxTopicDepth: math.MaxInt,
		MaxFilters: math.MaxInt, MaxConditions: math.MaxInt, MaxTests: math.MaxInt,
		MaxLease: math.MaxInt64,
	}}
	if err := w.startHolds(contents, lenient); err != nil {
		return err
	}
	stored := contents.Waits
	requests := make([]table.Request, len(stored))
	err := parallel.Each(len(requests), func(i int) error {
		record := stored[i]
		parsed, err := w.readStored(lenient, record)
		if err != nil {
			return fmt.Errorf("data_dir: stored wait %q cannot be read: %w", record.ID, err)
		}
		parsed.ReplyTo = record.ReplyTo
		requests[i] = table.Request{
			Wait:        parsed,
			Payload:     record.Request,
			Correlation: record.Correlation,
			Unconfirmed: w.remote != nil,
		}
		return nil
	})
	if err != nil {
		return err
	}

	unsent, err := w.loadUnsent(contents)
	if err != nil {
		return err
	}

	now := w.lock()
	owners := map[string]*table.Client{}
	var wantRetained []*table.Wait
	for i, record := range stored {
		r := &requests[i]
		if owners[record.User] == nil {
			owners[record.User] = w.table.NewSharedClient(record.User)
		}
		r.Client = owners[record.User]
		if unsent[record.Key] != nil {
			continue
		}
		wait := w.table.Restore(now, r, record)
		w.reauthorize(now, wait)
		if w.remote != nil {
			w.subscribe(now, wait)
		} else if wait.Pending() && r.WantsRetained() {
			wantRetained = append(wantRetained, wait)
		}
	}
	w.table.Expire(now)
	w.unlockAndDeliver()
	w.forgetRemovedUsers()
	if w.store != nil {
		w.store.OnLostWait(w.saveAgain)
	}

	for _, wait := range wantRetained {
		w.embedded.Retained(wait.Terms().Conditions, func(retained link.Retained) {
			w.offerRetained(w.lock(), wait, retained)
			w.unlockAndDeliver()
		})
	}
	for i, record := range stored {
		if out := unsent[record.Key]; out != nil {
			w.restoreAndSend(&requests[i], record, out)
		}
	}
	return nil
}

// readStored returns the request of a stored wait. If damage has taken all but its key, it returns a
// stand-in for the user of its reply topic, so that the request does not start afresh when it is sent again.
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
