package codec

import (
	"bytes"
	"encoding/binary"
	"sync"

	"github.com/mochi-mqtt/server/v2/packets"
)

// will stands beside the packet types, as one more place for properties.
const will = 16

// A places value has a bit for each packet type, and one for the will.
type places uint32

const (
	inConnect    places = 1 << packets.Connect
	inPublish    places = 1 << packets.Publish
	inAcks       places = 1<<packets.Puback | 1<<packets.Pubrec | 1<<packets.Pubrel | 1<<packets.Pubcomp
	inSubscribe  places = 1 << packets.Subscribe
	inDisconnect places = 1 << packets.Disconnect
	inWill       places = 1 << will
	inMessages          = inPublish | inWill
	anywhere            = ^places(0)
)

// A form is how a property's value is written.
type form byte

const (
	zeroOrOne form = iota + 1
	twoBytes
	fourBytes
	variableInteger
	oneField // a string, or binary data
	twoFields
)

// clientProperties are those that a client may send, by identifier.
var clientProperties = [...]struct {
	name   string
	form   form
	places places
}{
	packets.PropPayloadFormat:          {"Payload Format Indicator", zeroOrOne, inMessages},
	packets.PropMessageExpiryInterval:  {"Message Expiry Interval", fourBytes, inMessages},
	packets.PropContentType:            {"Content Type", oneField, inMessages},
	packets.PropResponseTopic:          {"Response Topic", oneField, inMessages},
	packets.PropCorrelationData:        {"Correlation Data", oneField, inMessages},
	packets.PropSubscriptionIdentifier: {"Subscription Identifier", variableInteger, inSubscribe},
	packets.PropSessionExpiryInterval:  {"Session Expiry Interval", fourBytes, inConnect | inDisconnect},
	packets.PropAuthenticationMethod:   {"Authentication Method", oneField, inConnect},
	packets.PropAuthenticationData:     {"Authentication Data", oneField, inConnect},
	packets.PropRequestProblemInfo:     {"Request Problem Information", zeroOrOne, inConnect},
	packets.PropWillDelayInterval:      {"Will Delay Interval", fourBytes, inWill},
	packets.PropRequestResponseInfo:    {"Request Response Information", zeroOrOne, inConnect},
	packets.PropServerReference:        {"Server Reference", oneField, inDisconnect},
	packets.PropReasonString:           {"Reason String", oneField, inAcks | inDisconnect},
	packets.PropReceiveMaximum:         {"Receive Maximum", twoBytes, inConnect},
	packets.PropTopicAliasMaximum:      {"Topic Alias Maximum", twoBytes, inConnect},
	packets.PropTopicAlias:             {"Topic Alias", twoBytes, inPublish},
	packets.PropUser:                   {"User Property", twoFields, anywhere},
	packets.PropMaximumPacketSize:      {"Maximum Packet Size", fourBytes, inConnect},
}

// size returns that of the value which data starts with, or 0 if there is no whole one.
func (f form) size(data []byte) int {
	size := 0
	switch f {
	case zeroOrOne:
		size = 1
	case twoBytes:
		size = 2
	case fourBytes:
		size = 4
	case variableInteger:
		if value, n := varint(data); n == varintSize(value) {
			size = n
		}
	case oneField:
		size = fieldSize(data)
	case twoFields:
		first := fieldSize(data)
		if second := fieldSize(data[first:]); second > 0 {
			size = first + second
		}
	}
	if size > len(data) {
		return 0
	}
	return size
}

// buffers spare an allocation for each call of mochi's decoder, which wants one.
var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// decodeProperties reads the properties that data starts with, and returns what follows.
func decodeProperties(pk *packets.Packet, data []byte) (rest []byte, err error) {
	kind := pk.FixedHeader.Type
	list, rest, err := checkProperties(kind, data)
	if err != nil || len(list) == 0 {
		return rest, err
	}
	buffer := buffers.Get().(*bytes.Buffer)
	*buffer = *bytes.NewBuffer(data)
	_, err = pk.Properties.Decode(kind, buffer)
	*buffer = bytes.Buffer{}
	buffers.Put(buffer)
	if err != nil {
		return nil, malformed("%s has a property that is not UTF-8 without NULs", onePacket(kind))
	}
	return rest, nil
}

// cutProperties splits data into the properties that it starts with, less their
// length, and what follows.
func cutProperties(data []byte) (list, rest []byte, ok bool) {
	length, n := varint(data)
	if n != varintSize(length) || length > len(data)-n {
		return nil, nil, false
	}
	return data[n : n+length], data[n+length:], true
}

// checkProperties is cutProperties, and checks all but the encoding of strings.
func checkProperties(place byte, data []byte) (list, rest []byte, err error) {
	list, rest, ok := cutProperties(data)
	if !ok {
		return nil, nil, malformed("the properties of %s have a wrong length, or none", onePacket(place))
	}
	var seen uint64
	for left := list; len(left) > 0; {
		id := left[0]
		if int(id) >= len(clientProperties) || clientProperties[id].form == 0 ||
			clientProperties[id].places&(1<<place) == 0 {
			return nil, nil, misplaced(id, place)
		}
		property := &clientProperties[id]
		size := property.form.size(left[1:])
		switch {
		case size == 0:
			return nil, nil, malformed("the %s of %s cannot be read", property.name, onePacket(place))
		case seen&(1<<id) != 0 && id != packets.PropUser:
			return nil, nil, violation("%s has its %s twice", onePacket(place), property.name)
		}
		if err := checkValue(id, left[1:1+size]); err != nil {
			return nil, nil, err
		}
		seen |= 1 << id
		left = left[1+size:]
	}
	if seen&(1<<packets.PropAuthenticationData) != 0 && seen&(1<<packets.PropAuthenticationMethod) == 0 {
		return nil, nil, violation("a CONNECT has Authentication Data and no Authentication Method")
	}
	return list, rest, nil
}

func misplaced(id, place byte) error {
	if id == packets.PropSubscriptionIdentifier && place == packets.Publish {
		return violation("only a broker's PUBLISH can have a Subscription Identifier")
	}
	return malformed("a client's %s cannot have the property %#02x", packetNames[place], id)
}

func checkValue(id byte, value []byte) error {
	if property := &clientProperties[id]; property.form == zeroOrOne && value[0] > 1 {
		return violation("a %s must be 0 or 1", property.name)
	}
	switch id {
	case packets.PropTopicAlias:
		if alias := binary.BigEndian.Uint16(value); alias == 0 || alias > TopicAliasMaximum {
			return fault(packets.ErrTopicAliasInvalid, "a Topic Alias must be from 1 to %d, not %d",
				TopicAliasMaximum, alias)
		}
	case packets.PropMaximumPacketSize, packets.PropReceiveMaximum, packets.PropSubscriptionIdentifier:
		if len(bytes.TrimLeft(value, "\x00")) == 0 {
			return violation("a %s cannot be 0", clientProperties[id].name)
		}
	case packets.PropResponseTopic:
		if topic := value[2:]; len(topic) == 0 || bytes.ContainsAny(topic, "+#") {
			return violation("a Response Topic must be a topic without wildcards, not %.80q", topic)
		}
	case packets.PropAuthenticationMethod:
		if len(value) == 2 { // once decoded, it would look absent
			return fault(packets.ErrBadAuthenticationMethod, "an Authentication Method cannot be empty")
		}
	}
	return nil
}
