package stats

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Dropped stands for the outcome of a wait that ended without a word, because
// nobody was left to hear of it.
const Dropped wire.Status = "dropped"

// Endings lists every way in which a wait can end, the commonest first.
var Endings = [...]wire.Status{wire.Matched, wire.Timeout, wire.Cancelled, wire.Interrupted, wire.Rejected, Dropped}

// Bounds are the upper ends of a [Histogram]'s buckets.
var Bounds = [...]time.Duration{
	time.Millisecond, 10 * time.Millisecond, 100 * time.Millisecond, time.Second, 10 * time.Second,
	time.Minute, 10 * time.Minute, time.Hour, 6 * time.Hour, 24 * time.Hour,
}

// A Histogram says how long some waits took.
type Histogram struct {
	Buckets [len(Bounds)]uint64 // each without those before it
	Count   uint64
	Sum     float64 // in nanoseconds, of which 64 bits would hold too few
}

// Outcomes has a histogram for each of [Endings]. Every wait passes here, so
// these are plain numbers under a lock that the waiter holds anyway.
type Outcomes [len(Endings)]Histogram

// Add counts a wait that has ended. Any status but an outcome's is [Dropped].
func (o *Outcomes) Add(status wire.Status, waited time.Duration) {
	ending := 0
	for ending < len(Endings)-1 && Endings[ending] != status {
		ending++
	}
	h := &o[ending]
	h.Count++
	h.Sum += float64(waited)
	for i := range Bounds {
		if waited <= Bounds[i] {
			h.Buckets[i]++
			return
		}
	}
}
