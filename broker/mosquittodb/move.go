package mosquittodb

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/config/mosquitto"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A move turns one database into one batch.
type move struct {
	db    *database
	site  *mosquitto.Persistence
	store *store.Store
	now   time.Time

	batch    store.Batch
	messages map[messageID]*route.Message // those that can be published
	sessions []*keptSession
	notes    map[string][]string // what each is about
	summary  Summary
}

func (m *move) carry() {
	m.notes = map[string][]string{}
	if !m.db.cleanStop {
		m.summary.Notes = append(m.summary.Notes, "Mosquitto was still running when it saved this file, so it lacks "+
			"what came later; stop Mosquitto, and import into a new directory")
	}
	m.checkMessages()
	m.chooseSessions()
	m.passOnUnreleased()
	m.carryRetained()
	m.carrySessions()
	for _, note := range slices.Sorted(maps.Keys(m.notes)) {
		m.summary.Notes = append(m.summary.Notes, note+": "+someOf(m.notes[note]))
	}
}

// note gathers the topics or client ids that one remark is about.
func (m *move) note(remark, about string) { m.notes[remark] = append(m.notes[remark], about) }

func someOf(all []string) string {
	const most = 10
	slices.Sort(all)
	var quoted []string
	for _, text := range all[:min(len(all), most)] {
		quoted = append(quoted, fmt.Sprintf("%.100q", text))
	}
	if len(all) > most {
		quoted = append(quoted, fmt.Sprintf("and %d more", len(all)-most))
	}
	return strings.Join(quoted, ", ")
}

// checkMessages keeps a damaged message from clients, which would hang up on it for ever.
func (m *move) checkMessages() {
	m.messages = map[messageID]*route.Message{}
	for id, stored := range m.db.messages {
		c, err := class.FromTopic(stored.topic)
		if err != nil || !codec.AreForwarded(stored.properties) {
			m.note("left out damaged messages", stored.topic)
			continue
		}
		m.messages[id] = &route.Message{
			Class:      c,
			Payload:    wire.Payload{Shared: stored.payload},
			Properties: stored.properties,
			Expires:    stored.expires,
			QoS:        stored.qos,
		}
	}
}

func (m *move) carryRetained() {
	latest := map[string]*route.Message{}
	for _, id := range m.db.retained {
		if message := m.messages[id]; message != nil {
			latest[message.Class.Topic()] = message
		}
	}
	var size limits.Bytes
	for topic, message := range latest {
		switch {
		case message.Expired() || message.Payload.Len() == 0:
		case wire.DefaultPrefix.Reserves(topic) || strings.HasPrefix(topic, "$SYS/"):
			m.note("left out retained messages on the service's own topics", topic)
		default:
			m.batch.Retain(topic, saved.Retained(message))
			m.summary.Retained++
			size += message.Size()
		}
	}
	if usual := limits.Default(); m.summary.Retained > usual.MaxRetained || size > usual.MaxRetainedBytes {
		m.summary.Notes = append(m.summary.Notes, fmt.Sprintf("the retained messages take %d MiB, and no more "+
			"are taken until you raise limits.max_retained and limits.max_retained_bytes", size/limits.MiB+1))
	}
}

// passOnUnreleased publishes the QoS 2 messages that Mosquitto had acknowledged
// and was holding for their PUBREL. Attesa passes a message on when it arrives.
func (m *move) passOnUnreleased() {
	for _, c := range m.db.clients {
		for _, e := range c.entries {
			if e.stage != unreleased || m.messages[e.message] == nil {
				continue
			}
			if m.db.messages[e.message].retain {
				m.db.retained = append(m.db.retained, e.message)
			}
			for _, s := range m.sessions {
				s.offer(e.message, m.messages[e.message].Class, m.db.messages[e.message])
			}
		}
	}
}
