package upstream

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// hearRetained notes a message that the broker sends to a new subscription. No wait is offered it.
func (s *session) hearRetained(m mqttconn.Message) {
	c, err := class.FromTopic(m.Topic)
	if err == nil && s.prefix.IsMessage(m.Topic) && !m.Skipped {
		s.waiter.Hear(&link.Heard{Class: c, Payload: m.Payload, At: time.Now(), Stored: true})
	}
}
