// Package pace keeps a long computation from delaying the network.
//
// Go looks at its sockets when a processor has nothing to do, and otherwise only
// every 10 ms. Yielding does not help, since the goroutine that yields is still ready.
package pace

import "time"

const (
	stretch = 2 * time.Millisecond
	rest    = 50 * time.Microsecond
)

// A Pace is one goroutine's. The zero value is ready.
type Pace struct{ since time.Time }

// Rest sleeps for a moment if the caller has worked for a while. It must hold no lock that others wait for.
func (p *Pace) Rest() {
	switch {
	case p.since.IsZero():
		p.since = time.Now()
	case time.Since(p.since) >= stretch:
		time.Sleep(rest)
		p.since = time.Now()
	}
}

// Step is Rest for the steps of a tight loop, from 0. It does nothing in the first thousand.
func (p *Pace) Step(n int) {
	const stride = 1024
	if n%stride == stride-1 {
		p.Rest()
	}
}
