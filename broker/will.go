package broker

// mochi's wills skip its access check and its publish hook, and a delayed one
// can be lost with its session. Here a will is a publish like any other.

import (
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/stats"
)

type will struct {
	topic      string
	payload    []byte
	qos        byte
	retain     bool
	properties packets.Properties
	delay      time.Duration
}

func newWill(p *packets.ConnectParams) *will {
	return &will{
		p.WillTopic, p.WillPayload, p.WillQos, p.WillRetain, p.WillProperties,
		time.Duration(p.WillProperties.WillDelayInterval) * time.Second,
	}
}

// publishWill does nothing when the broker is stopping, since the client has not failed.
func (s *server) publishWill(from *session, w *will) {
	if w == nil || s.stopping.Err() != nil {
		return
	}
	refusal := s.publish(from, &packets.Packet{
		FixedHeader: packets.FixedHeader{Qos: w.qos, Retain: w.retain},
		TopicName:   w.topic, Payload: w.payload, Properties: w.properties,
	})
	if refusal != packets.CodeSuccess {
		s.refused(stats.Publish, because(refusal, "will: %s", refusal.Reason), from.describe())
	}
}

func (s *server) publishDelayedWill(from *session, a *absence) {
	var w *will
	s.mu.Lock()
	if from.absent == a {
		w, a.will = a.will, nil
	}
	s.mu.Unlock()
	s.publishWill(from, w)
}
