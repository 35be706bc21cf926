package route

// This file lists the retained messages for those who ask what a site has.

import "github.com/attesa-mqtt/attesa/waiter/class"

// ReplayAfter is Replay for the topics that sort past after.
func (r *Retained) ReplayAfter(f class.Filter, after string, visit func(*Message) bool) {
	for from, more := after+"\x00", true; more; {
		from, more = r.replayFrom(from, f, visit)
	}
}

// Peek visits the first few messages that match a filter. It never waits, so it
// visits none while one is being stored.
func (r *Retained) Peek(f class.Filter, visit func(*Message) bool) {
	if !r.mu.TryRLock() {
		return
	}
	defer r.mu.RUnlock()
	first, end := r.span(f)
	for _, m := range r.messages[first:min(end, first+replayStride)] {
		if f.Matches(m.Class) && !m.Expired() && !visit(m) {
			return
		}
	}
}
