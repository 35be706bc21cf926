package link

import (
	"time"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// Heard is what the waiter remembers of a message, for those who ask what a site sends.
type Heard struct {
	Class          class.Class // it and Payload are copied
	Payload        []byte
	At             time.Time
	User, ClientID string // the sender, as far as it is known. They are kept
	Via            bool   // it came through the publish topic, and Payload is its value
	Retain         bool   // it is known to replace the retained message
	Stored         bool   // a remote broker has sent it as a retained message
}

// RetainedTopics is a broker that can list its retained messages. Neither visit may
// call the broker or keep the payload, and returning false ends the visits.
type RetainedTopics interface {
	// EachRetained visits those that f matches, in order of topic, starting past after.
	EachRetained(f class.Filter, after string, visit func(c class.Class, payload []byte) bool)
	// PeekRetained visits some that f matches. It is quick, and safe under the waiter's lock.
	PeekRetained(f class.Filter, visit func(class.Class) bool)
}
