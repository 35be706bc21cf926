package codec

import (
	"encoding/binary"

	"github.com/mochi-mqtt/server/v2/packets"
)

// Forwarded returns the properties that subscribers get of an MQTT 5 PUBLISH
// which [Decode] has accepted. They are a copy, encoded as they came but without
// their length, and nil if there are none. The Message Expiry Interval is
// returned apart, since it counts down.
func Forwarded(packet []byte, header int) (properties []byte, expiry uint32, expires bool) {
	start := header + fieldSize(packet[header:])
	if packet[0]&flagsQoS != 0 {
		start += 2 // the packet id
	}
	return forwarded(packet[start:])
}

// WillForwarded is [Forwarded] for the will of an MQTT 5 CONNECT, if it has one.
func WillForwarded(connect []byte, header int) (properties []byte, expiry uint32, expires bool) {
	rest := connect[header+fieldSize(connect[header:]):]
	if rest[1]&connectWill == 0 {
		return nil, 0, false
	}
	_, rest, _ = cutProperties(rest[afterName:])
	return forwarded(rest[fieldSize(rest):]) // after the client id
}

func forwarded(data []byte) (properties []byte, expiry uint32, expires bool) {
	list, _, _ := cutProperties(data)
	for len(list) > 0 {
		id := list[0]
		size := 1 + clientProperties[id].form.size(list[1:])
		switch id {
		case packets.PropMessageExpiryInterval:
			expiry, expires = binary.BigEndian.Uint32(list[1:]), true
		case packets.PropTopicAlias, packets.PropWillDelayInterval: // meant for the broker
		default:
			if properties == nil {
				properties = make([]byte, 0, len(list))
			}
			properties = append(properties, list[:size]...)
		}
		list = list[size:]
	}
	return properties, expiry, expires
}
