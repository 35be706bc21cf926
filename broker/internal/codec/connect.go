package codec

import (
	"bytes"
	"encoding/binary"
	"errors"
	"unicode/utf8"

	"github.com/mochi-mqtt/server/v2/packets"
)

// bridgeBit is set in the protocol level by a broker that connects as a bridge.
const bridgeBit = 0x80

// The flags of a CONNECT.
const (
	connectReserved    = 0b0000_0001
	connectWill        = 0b0000_0100
	connectWillQoS     = 0b0001_1000
	connectWillRetain  = 0b0010_0000
	connectHasPassword = 0b0100_0000
	connectHasUser     = 0b1000_0000
)

// afterName is the size of what follows the protocol's name: level, flags and keep-alive.
const afterName = 4

// IsBridge reports whether a CONNECT has the protocol level of a Mosquitto
// bridge, 0x83 or 0x84. [Decode] takes those as 3 and 4.
func IsBridge(connect []byte, header int) bool {
	_, level, ok := protocolOf(connect[header:])
	return ok && isBridgeLevel(level)
}

func isBridgeLevel(level byte) bool { return level == bridgeBit|3 || level == bridgeBit|4 }

func protocolOf(body []byte) (name []byte, level byte, ok bool) {
	size := fieldSize(body)
	if size == 0 || size == len(body) {
		return nil, 0, false
	}
	return body[2:size], body[size], true
}

func decodeConnect(pk *packets.Packet, first byte, header int, body []byte) error {
	name, level, ok := protocolOf(body)
	if first>>4 != packets.Connect || !ok || string(name) != "MQTT" && string(name) != "MQIsdp" {
		return errNotMQTT
	}
	version := level
	if isBridgeLevel(level) {
		version &^= bridgeBit
	}
	if first != packets.Connect<<4 && string(name) != "MQIsdp" { // 3.1 ignores them
		return Fault{Code: unspecified, Reason: flagsFault(first).Error()}
	}
	if err := checkLevel(string(name), level, version); err != nil {
		pk.ProtocolVersion = 4 // the form of CONNACK that a client of any level understands
		return err
	}

	err := checkLength(version, header, body)
	if err == nil {
		err = checkConnect(version, body[2+len(name):])
	}
	if err == nil {
		err = readConnect(pk, body)
	}
	pk.ProtocolVersion = version
	switch {
	case err == nil:
		return checkWillTopic(&pk.Connect)
	case version < 5:
		return Fault{Code: unspecified, Reason: err.Error()}
	}
	pk.Properties.MaximumPacketSize = salvageMaximumSize(body[min(len(body), 2+len(name)+afterName):])
	return err
}

func checkLevel(name string, level, version byte) error {
	code := packets.ErrUnsupportedProtocolVersion
	switch {
	case version < 3 || version > 5:
		return fault(code, "%s level %d is none of MQTT 3.1, 3.1.1 and 5", name, level)
	case version == 3 && name != "MQIsdp":
		return fault(code, "%s level %d: level 3 is MQTT 3.1, which a CONNECT must name MQIsdp", name, level)
	case version > 3 && name != "MQTT":
		return fault(code, "%s level %d: that is the name of level 3, and later ones are named MQTT", name, level)
	}
	return nil
}

func checkWillTopic(c *packets.ConnectParams) error {
	if c.WillFlag && (c.WillTopic == "" || hasWildcard(c.WillTopic)) {
		return fault(Fault{Code: unspecified}, "a will needs a topic without wildcards, not %.80q", c.WillTopic)
	}
	return nil
}

// salvageMaximumSize finds the Maximum Packet Size among the properties of a faulty
// CONNECT. If one may be hidden there, it allows for the barest CONNACK alone.
func salvageMaximumSize(properties []byte) uint32 {
	list, _, ok := cutProperties(properties)
	for ok && len(list) > 0 {
		id, size := list[0], 0
		if int(id) < len(clientProperties) {
			size = clientProperties[id].form.size(list[1:])
		}
		if id == packets.PropMaximumPacketSize && size > 0 {
			return binary.BigEndian.Uint32(list[1:])
		}
		list, ok = list[1+size:], size > 0
	}
	if !ok {
		return bareConnack
	}
	return 0
}

// checkConnect checks the layout of all that follows the protocol's name.
func checkConnect(version byte, rest []byte) (err error) {
	if len(rest) < afterName {
		return errShortConnect
	}
	flags, rest := rest[1], rest[afterName:]
	if err := checkConnectFlags(version, flags); err != nil {
		return err
	}
	if version == 5 {
		if _, rest, err = checkProperties(packets.Connect, rest); err != nil {
			return err
		}
	}
	rest, err = skipFields(rest, 1)
	if err != nil { // the client id
		return err
	}
	if flags&connectWill != 0 {
		if version == 5 {
			if _, rest, err = checkProperties(will, rest); err != nil {
				return err
			}
		}
		rest, err = skipFields(rest, 2)
		if err != nil { // its topic and payload
			return err
		}
	}
	for _, flag := range []byte{connectHasUser, connectHasPassword} {
		if flags&flag == 0 || version == 3 && len(rest) == 0 { // in 3.1, the packet's length overrules these flags
			continue
		}
		rest, err = skipFields(rest, 1)
		if err != nil {
			return err
		}
	}
	if len(rest) > 0 {
		return surplus(packets.Connect, len(rest))
	}
	return nil
}

var errShortConnect = malformed("a CONNECT is cut short")

func skipFields(data []byte, count int) ([]byte, error) {
	for range count {
		size := fieldSize(data)
		if size == 0 {
			return nil, errShortConnect
		}
		data = data[size:]
	}
	return data, nil
}

func checkConnectFlags(version, flags byte) error {
	switch {
	case flags&connectWill != 0 && flags&connectWillQoS == connectWillQoS:
		return malformed("a will cannot have QoS 3")
	case version == 3: // ignores the flags that it has no use for
		return nil
	case flags&connectReserved != 0:
		return malformed("a CONNECT has its reserved flag set")
	case flags&connectWill == 0 && flags&(connectWillQoS|connectWillRetain) != 0:
		return malformed("a CONNECT has a will's QoS or retain flag, and no will")
	case version == 4 && flags&(connectHasUser|connectHasPassword) == connectHasPassword:
		return malformed("in MQTT 3.1.1, a password needs a user name")
	}
	return nil
}

// readConnect reads a CONNECT whose layout is right. mochi's ConnectValidate is
// not used: it refuses an empty will or password, and MQTT allows both.
func readConnect(pk *packets.Packet, body []byte) error {
	c := &pk.Connect
	switch err := pk.ConnectDecode(body); {
	case errors.Is(err, packets.ErrProtocolViolationFlagNoUsername): // only 3.1 gets here with a field missing
		c.UsernameFlag, c.PasswordFlag = false, false
	case errors.Is(err, packets.ErrMalformedPassword):
		c.PasswordFlag = false
	case err != nil:
		return malformed("a CONNECT has a client id, a will topic or a property that is not UTF-8 without NULs")
	}
	if !c.WillFlag {
		c.WillQos, c.WillRetain = 0, false
	}
	if !utf8.Valid(c.Username) || bytes.IndexByte(c.Username, 0) >= 0 {
		return malformed("a user name must be UTF-8 without NULs")
	}
	return nil
}
