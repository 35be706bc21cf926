package broker

// mochi's retained messages expire after a day, race with wildcard
// subscriptions, and are stored too late for a wait that asks for them. Here
// one lock covers storing and delivering, so nobody falls between the two.

import (
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

type retained struct {
	mu       sync.RWMutex
	messages []*message // by topic, so that a tree's stand together
	bytes    limits.Bytes
	swept    time.Time // when expired messages were last looked for
}

func retainedSize(m *message) limits.Bytes {
	return limits.Bytes(len(m.class.Topic()) + len(m.properties) + m.payload.Len())
}

func (r *retained) search(topic string) (int, bool) {
	return slices.BinarySearchFunc(r.messages, topic, func(m *message, topic string) int { return strings.Compare(m.class.Topic(), topic) })
}

// each visits the messages that match a filter, in order of topic.
func (r *retained) each(f class.Filter, visit func(*message)) {
	root, exact := f.TopicFilter(), true
	if wildcard := strings.IndexAny(root, "+#"); wildcard >= 0 {
		root, exact = strings.TrimSuffix(root[:wildcard], "/"), false
	}
	first, found := r.search(root)
	if found && f.Matches(r.messages[first].class) && !r.messages[first].expired() {
		visit(r.messages[first])
	}
	if root != "" {
		root += "/"
	}
	for i, _ := r.search(root); !exact && i < len(r.messages) && strings.HasPrefix(r.messages[i].class.Topic(), root); i++ {
		if m := r.messages[i]; f.Matches(m.class) && !m.expired() {
			visit(m)
		}
	}
}

// retain stores a message and delivers it, or at a limit does neither.
func (s *server) retain(from *session, m *message) (link.Receipt, packets.Code) {
	r := &s.retained
	r.mu.Lock()
	defer r.mu.Unlock()
	refusal := r.refusal(m, s.limits())
	if refusal != packets.CodeSuccess && time.Since(r.swept) > time.Second { // expiry is in whole seconds
		s.dropExpiredRetained()
		refusal = r.refusal(m, s.limits())
	}
	if refusal != packets.CodeSuccess {
		return link.Receipt{}, refusal
	}
	switch i, found := r.search(m.class.Topic()); {
	case m.payload.Len() == 0 && found:
		r.bytes -= retainedSize(r.messages[i])
		r.messages = slices.Delete(r.messages, i, i+1)
	case m.payload.Len() == 0:
	case found:
		r.bytes += retainedSize(m) - retainedSize(r.messages[i])
		r.messages[i] = m
	default:
		r.bytes += retainedSize(m)
		r.messages = slices.Insert(r.messages, i, m)
	}
	s.stats.Retained.Store(int64(len(r.messages)))
	s.saveRetained(m, m.payload.Len() > 0)
	return s.offer(from, m), packets.CodeSuccess
}

// refusal always lets a message be cleared, or replaced by one no larger.
func (r *retained) refusal(m *message, l *limits.Limits) packets.Code {
	growth := retainedSize(m)
	i, found := r.search(m.class.Topic())
	if found {
		growth -= retainedSize(r.messages[i])
	}
	switch {
	case m.payload.Len() == 0 || growth <= 0:
	case !found && len(r.messages) >= l.MaxRetained:
		return because(packets.ErrQuotaExceeded, "the broker already has limits.max_retained (%d) retained messages", l.MaxRetained)
	case r.bytes+growth > l.MaxRetainedBytes:
		return because(packets.ErrQuotaExceeded, "retained messages would pass limits.max_retained_bytes (%s)", l.MaxRetainedBytes)
	}
	return packets.CodeSuccess
}

func (s *server) dropExpiredRetained() {
	r := &s.retained
	r.swept = time.Now()
	r.messages = slices.DeleteFunc(r.messages, func(m *message) bool {
		if !m.expired() {
			return false
		}
		r.bytes -= retainedSize(m)
		s.saveRetained(m, false)
		return true
	})
	s.stats.Retained.Store(int64(len(r.messages)))
}

func (s *server) saveRetained(m *message, keep bool) {
	switch disk, topic := s.waiter.Store(), m.class.Topic(); {
	case disk == nil:
	case keep:
		disk.Retain(topic, &store.Retained{Topic: topic, Payload: m.payload.Shared, QoS: m.qos, Properties: m.properties, Expires: m.expires})
	default:
		disk.Retain(topic, nil)
	}
}

// restoreRetained takes all that data_dir had, whatever today's limits are.
func (s *server) restoreRetained(stored []*store.Retained) {
	r := &s.retained
	for _, record := range stored {
		c, _ := class.FromTopic(record.Topic) // it was checked when it was published
		m := &message{class: c, payload: wire.Payload{Shared: record.Payload}, properties: record.Properties, expires: record.Expires, qos: record.QoS, retain: true}
		r.messages, r.bytes = append(r.messages, m.keep()), r.bytes+retainedSize(m)
	}
	slices.SortFunc(r.messages, func(a, b *message) int { return strings.Compare(a.class.Topic(), b.class.Topic()) })
	s.dropExpiredRetained()
}

// replay sends a new subscription its retained messages. The waiter's status is
// one only for those who ask under the prefix, so that "#" shows users' own.
func (s *server) replay(sub *subscription) {
	settings := s.waiter.Settings()
	rights := settings.Access.Rights(sub.session.user)
	send := func(m *message) {
		if e := sub.envelope(m); rights.MayReceive(m.class) {
			e.retain = true
			sub.session.send(m, e)
		}
	}
	if status, _ := class.FromTopic(settings.Prefix.StatusTopic()); settings.Prefix.Reserves(sub.filter.TopicFilter()) && sub.filter.Matches(status) {
		payload, _ := json.Marshal(wire.Presence{Status: wire.Online, Instance: s.instance, Mode: wire.Embedded}) // strings always marshal
		send(&message{class: status, payload: wire.Payload{Shared: payload}, qos: 1})
	}
	s.retained.mu.RLock()
	defer s.retained.mu.RUnlock()
	s.retained.each(sub.filter, send)
}

// Retained calls use with the stored messages that the conditions ask for.
func (s *server) Retained(conditions []wire.Condition, use func([]wire.Message)) {
	s.retained.mu.RLock()
	defer s.retained.mu.RUnlock()
	var stored []wire.Message
	prefix, seen := s.waiter.Settings().Prefix, map[*message]bool{}
	for _, c := range conditions {
		if !c.Retained {
			continue
		}
		s.retained.each(c.Filters[0], func(m *message) {
			if !seen[m] && prefix.IsMessage(m.class.Topic()) {
				seen[m], stored = true, append(stored, m.forWaits())
			}
		})
	}
	use(stored)
}
