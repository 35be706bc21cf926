package codec

import (
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// The bits of a subscription's options.
const (
	optionsQoS      = 0b0000_0011
	optionNoLocal   = 0b0000_0100
	optionsReplay   = 0b0011_0000 // Retain Handling
	optionsReserved = 0b1100_0000 // in MQTT 5; before it, all but the QoS
)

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
		return malformed("%s has a filter or a property that is not UTF-8 without NULs", onePacket(kind))
	case pk.PacketID == 0:
		return noPacketID(kind)
	}
	if kind == packets.Subscribe && pk.ProtocolVersion == 5 { // its SUBACK has a code for a malformed filter
		return nil
	}
	for i := range pk.Filters {
		if _, err := class.FromTopicFilter(pk.Filters[i].Filter); err != nil {
			return malformed("%s has a malformed %.200v", onePacket(kind), err)
		}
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
		return violation("%s has no filter", onePacket(kind))
	}
	for len(rest) > 0 {
		size := fieldSize(rest)
		if size == 0 || kind == packets.Subscribe && size == len(rest) {
			return malformed("%s is cut short", onePacket(kind))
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
	case options&optionsReplay == optionsReplay:
		return violation("the subscription to %.80q has a Retain Handling of 3", filter)
	case options&optionNoLocal != 0 && strings.HasPrefix(string(filter), "$share/"):
		return violation("the shared subscription to %.80q cannot have No Local", filter)
	}
	return nil
}
