package waiter

import (
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/table"
)

// readOutcomes are the kept outcomes that have reached a reader, so that one that
// expires without having done so can be reported. The sending lock guards them.
type readOutcomes map[wire.Key]bool

func readAmong(stored []*wire.DurableWait) readOutcomes {
	read := readOutcomes{}
	for _, record := range stored {
		if record.Read {
			read[record.Key] = true
		}
	}
	return read
}

func keyOf(e *table.Event) wire.Key { return wire.Key{ReplyTo: e.To.Topic, ID: e.Reply.ID} }

// noteRead records that a kept outcome was sent to somebody.
func (w *Waiter) noteRead(e *table.Event) {
	if key := keyOf(e); e.Kept && e.Reply.Status != wire.Armed && !w.read[key] {
		w.read[key] = true
		w.saveRead(key, true)
	}
}

// noteForgotten is for a durable wait that is about to leave the store.
func (w *Waiter) noteForgotten(e *table.Event) {
	switch key := keyOf(e); {
	case w.read[key]:
		delete(w.read, key)
		w.saveRead(key, false)
	case e.Expired && !e.Ended:
		w.stats.Drops[stats.OutcomeExpired].Add(1)
		w.log.Warn("a durable wait's outcome expired unread; sending its request again starts a new wait",
			"id", key.ID, "reply_to", key.ReplyTo, "limit", "waiter.result_ttl")
	}
}

func (w *Waiter) saveRead(key wire.Key, read bool) {
	var b store.Batch
	b.SetRead(key, read)
	w.store.Apply(&b)
}
