package link

// A Publisher is whoever may be made to wait for a slow reader. Two are the same if they are equal.
type Publisher interface {
	// Describe returns attributes for the log.
	Describe() []any
}

// Backpressure is the event of a message that went into a long queue. It is done
// from the start, unless Apply finds that its publisher must wait. It never fails.
type Backpressure interface {
	Event
	// Apply says who published the message, and whether it awaits an acknowledgement.
	// It reports whether the publisher is so far ahead that it should not be read from either.
	Apply(p Publisher, acknowledged bool) (pause bool)
}

// Pace lets the readers of a publish hold back its acknowledgement, for under a second.
// Without this call, none does.
func (r *Receipt) Pace(p Publisher, acknowledged bool) {
	for _, e := range r.after {
		if b, ok := e.(Backpressure); ok && b.Apply(p, acknowledged) && r.Rest == nil {
			r.Rest = b.Wait
		}
	}
}
