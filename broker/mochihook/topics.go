package mochihook

// This file tells the waiter what the site sends and has retained.

import (
	"maps"
	"slices"
	"strings"
	"time"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func (h *host) hear(cl *mqtt.Client, m *wire.Message, retain bool) {
	h.service.Waiter.Hear(&link.Heard{
		Class: m.Classes[0], Payload: m.Payload, At: time.Now(), ClientID: cl.ID, Retain: retain,
	})
}

// storedClass returns the class of a retained message, unless it is gone or is no message.
func (h *host) storedClass(pk *packets.Packet) (_ class.Class, ok bool) {
	c, err := class.FromTopic(pk.TopicName)
	gone := pk.Ignore || pk.Expiry > 0 && pk.Expiry <= time.Now().Unix()
	return c, err == nil && !gone && h.prefix.IsMessage(pk.TopicName)
}

// EachRetained visits the retained messages that f matches, in order of topic, starting past after.
func (c connection) EachRetained(f class.Filter, after string, visit func(class.Class, []byte) bool) {
	all := c.server.Topics.Retained.GetAll()
	maps.DeleteFunc(all, func(topic string, pk packets.Packet) bool {
		stored, ok := c.storedClass(&pk)
		return !ok || topic <= after || !f.Matches(stored)
	})
	for _, topic := range slices.Sorted(maps.Keys(all)) {
		pk := all[topic]
		if stored, _ := c.storedClass(&pk); !visit(stored, pk.Payload) {
			return
		}
	}
}

// PeekRetained looks only at the topic that f starts with, since mochi can list no less than all.
func (c connection) PeekRetained(f class.Filter, visit func(class.Class) bool) {
	pk, _ := c.server.Topics.Retained.Get(strings.TrimSuffix(f.TopicFilter(), "/#"))
	if stored, ok := c.storedClass(&pk); ok {
		visit(stored)
	}
}
