package route

// This file is for the messages that a request publishes. They are commands, which
// must not reach a device once their sender has given up or lost its lease.

import (
	"slices"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Guard marks a message that is judged each time it is sent. MQTT's own expiry
// spares a copy that has been sent once, even into a dead connection. It never changes.
type Guard struct {
	Published time.Time
	Holding   []wire.Fence
	Lapses    uint64 // how many there had been by then
}

// MaxLapses is how many lapses are remembered. A copy that stays queued for longer is dropped.
const MaxLapses = 1 << 16

// Lapses are the fences whose leases have run out unreleased, numbered from 1.
// The zero value is empty, and it is safe for concurrent use.
type Lapses struct {
	mu      sync.RWMutex
	numbers map[wire.Fence]uint64
	order   []wire.Fence
	count   uint64
}

// Restore takes the fences that were stored, with their numbers.
func (l *Lapses) Restore(numbers map[wire.Fence]uint64) {
	l.numbers = numbers
	for fence, number := range numbers {
		l.order = append(l.order, fence)
		l.count = max(l.count, number)
	}
	slices.SortFunc(l.order, func(a, b wire.Fence) int { return int(numbers[a] - numbers[b]) })
}

// Add returns the fence's number, and the fence that is forgotten for it or else 0.
func (l *Lapses) Add(fence wire.Fence) (number uint64, forgotten wire.Fence) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number, known := l.numbers[fence]; known {
		return number, 0
	}
	if l.numbers == nil {
		l.numbers = map[wire.Fence]uint64{}
	}
	l.count++
	l.numbers[fence] = l.count
	l.order = append(l.order, fence)
	if len(l.order) > MaxLapses {
		forgotten, l.order = l.order[0], l.order[1:]
		delete(l.numbers, forgotten)
	}
	return l.count, forgotten
}

// Guard returns that of a message which is published now.
func (l *Lapses) Guard(holding []wire.Fence) *Guard {
	l.mu.RLock()
	defer l.mu.RUnlock()
	return &Guard{Published: time.Now(), Holding: holding, Lapses: l.count}
}

// Recalls reports whether m was published under a lease that has run out since, or may have.
func (l *Lapses) Recalls(m *Message) bool {
	g := m.Guard
	if g == nil || len(g.Holding) == 0 {
		return false
	}
	l.mu.RLock()
	defer l.mu.RUnlock()
	return l.count > g.Lapses+MaxLapses ||
		slices.ContainsFunc(g.Holding, func(f wire.Fence) bool { return l.numbers[f] != 0 })
}
