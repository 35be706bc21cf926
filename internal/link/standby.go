package link

// A Standby is a broker on which the waiter may serve in place of another, whose
// durable waits, locks and queues it does not have.
type Standby interface {
	// StandsIn reports whether it does so now.
	StandsIn() bool
}
