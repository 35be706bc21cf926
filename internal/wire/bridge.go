package wire

import "time"

// BridgeProperty is the MQTT 5 user property by which one of our bridges makes itself known in its CONNECT.
const BridgeProperty = "attesa-bridge"

// A Bridge describes one of the configuration's bridges.
type Bridge struct {
	Name      string    `json:"name"`
	URL       string    `json:"url"`
	Connected bool      `json:"connected"`
	Since     time.Time `json:"since"`              // when Connected last changed
	Error     string    `json:"error,omitempty"`    // why it is not connected
	Protocol  string    `json:"protocol,omitempty"` // of its latest connection
	Queued    int       `json:"queued"`
	Dropped   int64     `json:"dropped"`
	Sent      int64     `json:"sent"`
	Received  int64     `json:"received"`

	Refused       int64          `json:"refused"`   // messages that made their topic step aside
	SetAside      int            `json:"set_aside"` // those of Queued whose topic has
	RefusedTopics []RefusedTopic `json:"refused_topics,omitempty"`

	SessionsLost         int64    `json:"sessions_lost"` // by the far broker
	RefusedSubscriptions []string `json:"refused_subscriptions,omitempty"`
}

// A RefusedTopic is one whose messages wait while a bridge sends the others.
type RefusedTopic struct {
	Topic  string `json:"topic"`
	Reason string `json:"reason"`
}
