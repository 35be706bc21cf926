package client

import (
	"context"
	"encoding/json"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// burstLength is well within what brokers queue for a client. Mosquitto drops
// what is beyond 1,000, and before its version 2.0 what is beyond 100.
const burstLength = 50

// watchBursts returns when a follow on another broker has ended. A broker that
// drops the last matches of a burst leaves no later seq to show it, so after
// each burst the waiter is asked how many it sent.
func (w *Wait) watchBursts(l *link) {
	ctx, release := within(w.ctx, l.ctx)
	defer release()
	var checked, before uint64
	for pause(ctx, l.lull) {
		received := w.received()
		if received != before || received-checked < burstLength {
			before = received
			continue
		}
		sent, pending, err := w.askSent(ctx, l)
		if err != nil {
			continue // the answer may have been dropped too
		}
		// The answer has another topic, so some brokers let it overtake the matches.
		if (sent > received || !pending) && pause(ctx, l.grace) && w.received() == received {
			w.mu.Lock()
			w.fail(interrupted("the broker dropped match %d or the outcome, at the end of a burst", received+1))
			w.mu.Unlock()
		}
		if sent <= w.received() {
			checked = received
		}
	}
}

func (w *Wait) received() uint64 {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.seq
}

// askSent finds the follow in the waiter's list, and returns its count of matches.
func (w *Wait) askSent(ctx context.Context, l *link) (sent uint64, pending bool, err error) {
	request := fields{"limit": wire.JSON(wire.MaxPageLength)}
	if filters := w.request["message_class"]; filters != nil {
		request["message_class"] = filters
	}
	for {
		var page struct {
			wire.Listing
			Truncated bool `json:"truncated"`
		}
		answer, err := l.call(ctx, wire.OpList, request)
		if err == nil {
			err = json.Unmarshal(answer, &page)
		}
		if err == nil && page.Truncated {
			err = reject(wire.Limit, "the list does not fit into one packet")
		}
		for _, p := range page.Waits {
			if p.ReplyTo == l.replyTo && p.ID == w.id {
				return p.Seq, true, nil
			}
		}
		if err != nil || page.Next == "" {
			return 0, false, err
		}
		request["cursor"] = quote(page.Next)
	}
}
