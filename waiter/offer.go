package waiter

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// Offer gives a plain publish to the waits. Its one class must be a message's.
// Nothing of m is kept. A large payload is read first, as by Prepare.
func (w *Waiter) Offer(m wire.Message) link.Receipt {
	if !w.occupied.Load() {
		w.stats.Messages.Add(1)
		return link.Receipt{}
	}
	if len(m.Payload) >= where.LargePayload {
		m = w.Prepare(m)
	}
	return w.offer(&m)
}

// maxPreviews is enough to ask a payload for its keys, then for the numbers that
// the waits of those keys test, and then to see the waits.
const maxPreviews = 3

// Prepare reads as much of a large payload as the waits will need. It holds up
// nobody but its caller, and offering the result is quick.
func (w *Waiter) Prepare(m wire.Message) wire.Message {
	if len(m.Payload) < where.LargePayload || m.Reading != nil {
		return m
	}
	m.Reading = m.Read()
	var interested []*wire.Terms
	for range maxPreviews {
		w.mu.Lock()
		interested = w.table.Preview(&m)
		w.mu.Unlock()
		if !m.Reading.Fields.AnswerPostponed() {
			break
		}
	}
	for _, terms := range interested {
		match.ReadAhead(terms, &m)
	}
	return m
}

func (w *Waiter) offer(m *wire.Message) link.Receipt {
	receipt := w.offerLocked(w.lock(), m, link.Receipt{})
	receipt.AfterCommit(w.unlockAndDeliverFor(&receipt))
	return receipt
}

// offerLocked adds to a receipt what a message does to the waits. The caller holds the table.
func (w *Waiter) offerLocked(now time.Duration, m *wire.Message, receipt link.Receipt) link.Receipt {
	w.stats.Messages.Add(1)
	took, deferred := w.table.Offer(now, m)
	receipt.Matched += took
	if w.table.Noticed() { // its jobs are stored together with all else that it changes
		receipt = w.takeNotices(now, receipt)
	}
	if deferred {
		receipt.After(link.Blocking(w.awaitBacklogs))
	}
	return receipt
}
