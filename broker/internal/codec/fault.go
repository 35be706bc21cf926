package codec

import (
	"errors"
	"fmt"

	"github.com/mochi-mqtt/server/v2/packets"
)

// A Fault is the type of every error here: the reason code that an MQTT 5 client
// is given, and a sentence. The connection must end after one.
type Fault = packets.Code

// unspecified is the code of a faulty CONNECT that gets no answer.
const unspecified = 0x80

var (
	errNotMQTT = Fault{
		Code:   unspecified,
		Reason: "this is not MQTT; TLS and WebSocket each need a listener of their own",
	}
	errLength = Fault{Code: packets.ErrMalformedPacket.Code, Reason: "a packet's length takes more than four bytes"}
)

// Answerable reports whether a CONNECT with this fault is due a CONNACK before
// the connection closes. Before MQTT 5, only a wrong protocol level is.
func Answerable(err error) bool {
	f, ok := errors.AsType[Fault](err)
	return ok && f.Code != unspecified && f != errLength
}

func fault(code packets.Code, format string, args ...any) error {
	return Fault{Code: code.Code, Reason: fmt.Sprintf(format, args...)}
}

// malformed is for a packet that cannot be read.
func malformed(format string, args ...any) error {
	return fault(packets.ErrMalformedPacket, format, args...)
}

// violation is for a packet that can be read, and says what MQTT forbids.
func violation(format string, args ...any) error {
	return fault(packets.ErrProtocolViolation, format, args...)
}

// packetNames are indexed by type, with the will's properties last.
var packetNames = [...]string{
	"packet of type 0", "CONNECT", "CONNACK", "PUBLISH", "PUBACK", "PUBREC", "PUBREL", "PUBCOMP",
	"SUBSCRIBE", "SUBACK", "UNSUBSCRIBE", "UNSUBACK", "PINGREQ", "PINGRESP", "DISCONNECT", "AUTH", will: "will",
}

// onePacket returns a packet's name after its article.
func onePacket(kind byte) string {
	switch kind {
	case packets.Unsubscribe, packets.Unsuback, packets.Auth:
		return "an " + packetNames[kind]
	}
	return "a " + packetNames[kind]
}
