package link

import "github.com/attesa-mqtt/attesa/internal/wire"

// Retained are the retained messages that a wait asks for, in order of topic, as
// they stood at one moment. The waiter may keep them, so they must never change.
type Retained struct {
	Messages []wire.Message
	// Find takes the place of Messages where they take long to pick out. The waiter
	// calls it once, unless it is closing: later, and with no lock held.
	Find func() ([]wire.Message, *wire.Error)
	// Decline, if set, is called at once in place of Find, when no wait needs them after all.
	Decline func()
}

// FewRetained is how many retained messages are looked through while others wait.
const FewRetained = 256
