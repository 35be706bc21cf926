package limits

import "sync/atomic"

// A Budget counts what many take from one limit, which may change between calls.
// The zero value has nothing taken. It is safe for concurrent use.
type Budget struct{ taken atomic.Int64 }

// Take adds size, unless that would pass limit.
func (b *Budget) Take(size, limit Bytes) bool {
	for {
		before := b.taken.Load()
		if Bytes(before)+size > limit {
			return false
		}
		if b.taken.CompareAndSwap(before, before+int64(size)) {
			return true
		}
	}
}

// Add takes size whatever the limit is, or gives a negative size back.
func (b *Budget) Add(size Bytes) { b.taken.Add(int64(size)) }

// Taken returns the sum.
func (b *Budget) Taken() Bytes { return Bytes(b.taken.Load()) }

// SocketShare returns about half of what the kernel may hold unsent for one
// connection, so that all together stay within an eighth of Memory. It is 0 if that is not set.
func (l *Limits) SocketShare() Bytes {
	if l.Memory == 0 {
		return 0
	}
	return min(max(l.Memory/16/Bytes(l.MaxConnections), 2*KiB), 64*KiB)
}
