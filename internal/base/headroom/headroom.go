// Package headroom decides how much garbage may lie about between collections.
//
// Go's rule is as much as the live heap. That is too much while many waits are
// pending and little happens, and too little when a small heap is busy. Here the
// headroom is a quarter of the live heap, and widens only while collecting would
// otherwise take much of the time.
package headroom

import (
	"context"
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

const (
	mib = 1 << 20
	// window is how many collections are looked back on.
	window = 3
	// affordable is the share of one core that collecting may take.
	affordable = 0.04
	// smallestHeap is what the runtime takes the heap to be, at the least.
	smallestHeap = 4 * mib
)

// A cycle is what happened between two collections, as a mean of the last few:
// what one finds alive includes some garbage, which could hide or feign growth.
type cycle struct {
	live, growth, allocated float64 // bytes
	collecting, elapsed     float64 // seconds
}

// headroom returns how many bytes to allocate before the next collection.
func (c cycle) headroom() float64 {
	least, most := max(c.live/4, 4*mib), max(2*c.live, 24*mib)
	if c.growth > c.allocated/8 { // waits are piling up, and garbage among them would stay resident
		return least
	}
	return min(max(c.allocated/c.elapsed*c.collecting/affordable, least), most)
}

// Manage sets the headroom after each collection until ctx ends, unless GOGC is
// set. GOMEMLIMIT applies either way.
func Manage(ctx context.Context) {
	if os.Getenv("GOGC") == "" {
		start := read()
		afterCollection(ctx, [window]totals{start, start, start})
	}
}

func afterCollection(ctx context.Context, last [window]totals) {
	runtime.AddCleanup(new(*byte), func(struct{}) {
		if ctx.Err() != nil {
			return
		}
		before, now := last[0], read()
		c := cycle{
			live:       now.live,
			growth:     (now.live - before.live) / window,
			allocated:  (now.allocated - before.allocated) / window,
			collecting: (now.collecting - before.collecting) / window,
			elapsed:    now.at.Sub(before.at).Seconds() / window,
		}
		debug.SetGCPercent(int(100 * c.headroom() / max(c.live+now.roots, smallestHeap)))
		afterCollection(ctx, [window]totals{last[1], last[2], now})
	}, struct{}{})
}

type totals struct {
	live, roots, allocated, collecting float64
	at                                 time.Time
}

func read() totals {
	s := []metrics.Sample{
		{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/heap/allocs:bytes"}, {
			Name: "/cpu/classes/gc/total:cpu-seconds",
		},
	}
	metrics.Read(s)
	return totals{
		float64(s[0].Value.Uint64()),
		float64(s[1].Value.Uint64()),
		float64(s[2].Value.Uint64()),
		s[3].Value.Float64(),
		time.Now(),
	}
}
