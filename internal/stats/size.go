package stats

import "github.com/attesa-mqtt/attesa/internal/limits"

// A Size counts what the waiter holds.
type Size struct {
	Pending int
	Kept    int // outcomes of durable waits
	Filters int // entries of the index
	Bytes   limits.Bytes

	Holds, Queues, Jobs int
}
