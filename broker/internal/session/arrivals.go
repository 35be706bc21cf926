package session

// This file bounds the memory of packets that have begun to arrive. A packet takes
// room as its bytes come, and never for the size that it declares.

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// slowArrival is the age from which a packet gives way to a later one when room is short.
const slowArrival = time.Second

// arrivals are such packets, of either clients or strangers.
type arrivals struct {
	mu    sync.Mutex
	held  map[*Connection]arrival
	bytes limits.Bytes
}

type arrival struct {
	began time.Time
	size  limits.Bytes
	whole bool // it is being handled, so it gives way to none
}

// grow lets c's packet take size, if all then stay within limit or it is alone.
// It returns the connections that must end to make that so.
func (as *arrivals) grow(now time.Time, c *Connection, size, limit limits.Bytes) (ended []*Connection, ok bool) {
	as.mu.Lock()
	defer as.mu.Unlock()
	a, known := as.held[c]
	if !known {
		a.began = now
	}
	excess := as.bytes + size - a.size - max(limit, size)
	if excess > 0 {
		ended, ok = as.slowest(now, a.began, excess)
		if !ok {
			return nil, false
		}
	}
	for _, slow := range ended {
		as.remove(slow)
	}
	if as.held == nil {
		as.held = map[*Connection]arrival{}
	}
	as.bytes += size - a.size
	a.size = size
	as.held[c] = a
	return ended, true
}

// slowest returns the slow packets that began first, if those from before a time have so many bytes.
func (as *arrivals) slowest(now, before time.Time, bytes limits.Bytes) (found []*Connection, ok bool) {
	byAge := func(a, b *Connection) int { return as.held[a].began.Compare(as.held[b].began) }
	for _, c := range slices.SortedFunc(maps.Keys(as.held), byAge) {
		a := as.held[c]
		if bytes <= 0 || !a.began.Before(before) || now.Sub(a.began) < slowArrival {
			break
		}
		if !a.whole {
			found = append(found, c)
			bytes -= a.size
		}
	}
	return found, bytes <= 0
}

func (as *arrivals) complete(c *Connection) {
	as.mu.Lock()
	defer as.mu.Unlock()
	if a, known := as.held[c]; known {
		a.whole = true
		as.held[c] = a
	}
}

func (as *arrivals) release(c *Connection) {
	as.mu.Lock()
	defer as.mu.Unlock()
	as.remove(c)
}

func (as *arrivals) remove(c *Connection) {
	as.bytes -= as.held[c].size
	delete(as.held, c)
}
