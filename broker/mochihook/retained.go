package mochihook

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// retain stores a message now. mochi does so only after OnPublish, and a wait
// that was armed between the two would be given the message before.
func (h *host) retain(pk *packets.Packet) {
	retained := h.server.Topics.Retained
	if len(pk.Payload) > 0 {
		stored := pk.Copy(false)
		stored.FixedHeader.Type, stored.Created = packets.Publish, time.Now().Unix() // a will has neither
		retained.Add(pk.TopicName, stored)
	} else if cleared, ok := retained.Get(pk.TopicName); ok {
		cleared.Ignore = true // mochi must find it there, to tell a storage hook that it is gone
		retained.Add(pk.TopicName, cleared)
	}
}

// Retained calls use with the stored messages that the conditions ask for, in order of topic.
func (c connection) Retained(conditions []wire.Condition, use func(link.Retained)) {
	c.retaining.RLock()
	defer c.retaining.RUnlock()
	use(c.snapshot(conditions))
}

func (c connection) snapshot(conditions []wire.Condition) link.Retained {
	all := c.server.Topics.Retained.GetAll() // mochi's own search matches wrongly, and races with publishers
	if len(all) <= link.FewRetained {
		return link.Retained{Messages: c.askedFor(conditions, all)}
	}
	return link.Retained{Find: func() ([]wire.Message, *wire.Error) { return c.askedFor(conditions, all), nil }}
}

func (c connection) askedFor(conditions []wire.Condition, all map[string]packets.Packet) []wire.Message {
	var wanted []wire.Message
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		pk := all[topic]
		m, ok := c.messageOf(&pk)
		asksForIt := func(condition wire.Condition) bool {
			return condition.Retained && condition.Filters[0].Matches(m.Classes[0])
		}
		gone := pk.Ignore || pk.Expiry > 0 && pk.Expiry <= time.Now().Unix()
		if ok && !gone && slices.ContainsFunc(conditions, asksForIt) {
			wanted = append(wanted, m)
		}
	}
	return wanted
}

// status returns the retained message by which clients know of the waiter.
func (h *host) status(status string) packets.Packet {
	payload, _ := json.Marshal(wire.Presence{
		Status:   status,
		Instance: h.instance,
		Mode:     wire.Embedded,
		Revision: wire.Revision,
	}) // strings always marshal
	return packets.Packet{
		FixedHeader: packets.FixedHeader{Type: packets.Publish, Qos: 1, Retain: true},
		TopicName:   h.prefix.StatusTopic(), Payload: payload, Created: time.Now().Unix(),
	}
}
