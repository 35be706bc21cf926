package stats

import "sync/atomic"

// Cluster counts what a waiter does on upstream.jetstream.
type Cluster struct {
	Takeovers  atomic.Int64 // times that it took the lease
	LeasesLost atomic.Int64 // and had it taken, or could not renew it
	Writes     atomic.Int64 // to the stream of records
	Replayed   atomic.Int64 // messages from before a takeover
}
