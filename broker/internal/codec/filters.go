package codec

import (
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"
)

// The bits of a subscription's options.
const (
	optionsQoS      = 0b0000_0011
	optionNoLocal   = 0b0000_0100
	optionsReserved = 0b1100_0000 // in MQTT 5; before it, all but the QoS
)

// neverReplay is the Retain Handling that asks for no retained messages.
const neverReplay = 2

// decodeFilters reads a SUBSCRIBE or an UNSUBSCRIBE.
func decodeFilters(pk *packets.Packet, body []byte) error {
	kind := pk.FixedHeader.Type
	if err := checkFilters(kind, pk.ProtocolVersion, body); err != nil {
		return err
	}
	decode := pk.SubscribeDecode
	if kind == packets.Unsubscribe {
		decode = pk.UnsubscribeDecode
	}
	switch {
	case decode(body) != nil:
		return malformed("a %s has a filter or a property that is not UTF-8 without NULs", packetNames[kind])
	case pk.PacketID == 0:
		return noPacketID(kind)
	}
	for i := range pk.Filters {
		pk.Filters[i].RetainHandling = min(pk.Filters[i].RetainHandling, neverReplay)
	}
	return nil
}

// checkFilters comes before mochi, which drops the reserved bits of the options,
// and panics if they are missing.
func checkFilters(kind, version byte, body []byte) (err error) {
	rest := body[min(len(body), 2):]
	if version == 5 {
		if _, rest, err = checkProperties(kind, rest); err != nil {
			return err
		}
	}
	if len(rest) == 0 {
		return violation("a %s has no filter", packetNames[kind])
	}
	for len(rest) > 0 {
		size := fieldSize(rest)
		if size == 0 || kind == packets.Subscribe && size == len(rest) {
			return malformed("a %s is cut short", packetNames[kind])
		}
		if kind == packets.Subscribe {
			if err := checkOptions(version, rest[2:size], rest[size]); err != nil {
				return err
			}
			size++
		}
		rest = rest[size:]
	}
	return nil
}

func checkOptions(version byte, filter []byte, options byte) error {
	switch {
	case options&optionsReserved != 0 || version < 5 && options&^optionsQoS != 0:
		return malformed("the subscription to %.80q has reserved bits in its options, %08b", filter, options)
	case options&optionsQoS == 3:
		return violation("the subscription to %.80q asks for QoS 3", filter)
	case options&optionNoLocal != 0 && strings.HasPrefix(string(filter), "$share/"):
		return violation("the shared subscription to %.80q cannot have No Local", filter)
	}
	return nil
}
