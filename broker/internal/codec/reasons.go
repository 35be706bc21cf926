package codec

import (
	"slices"
	"strings"
	"unicode"

	"github.com/mochi-mqtt/server/v2/packets"
)

var (
	publishReasons = []byte{0x00, 0x10, 0x80, 0x83, 0x87, 0x90, 0x91, 0x97, 0x99}
	releaseReasons = []byte{0x00, 0x92}

	// reasonCodes are those that MQTT 5 lists for each type of packet.
	reasonCodes = [...][]byte{
		packets.Connack: {
			0x00, 0x80, 0x81, 0x82, 0x83, 0x84, 0x85, 0x86, 0x87, 0x88, 0x89, 0x8A, 0x8C, 0x90, 0x95, 0x97, 0x99, 0x9A,
			0x9B, 0x9C, 0x9D, 0x9F,
		},
		packets.Puback:  publishReasons,
		packets.Pubrec:  publishReasons,
		packets.Pubrel:  releaseReasons,
		packets.Pubcomp: releaseReasons,
		packets.Disconnect: {
			0x00, 0x04, 0x80, 0x81, 0x82, 0x83, 0x87, 0x89, 0x8B, 0x8C, 0x8D, 0x8E, 0x8F, 0x90, 0x93, 0x94, 0x95, 0x96,
			0x97, 0x98, 0x99, 0x9A, 0x9B, 0x9C, 0x9D, 0x9E, 0x9F, 0xA0, 0xA1, 0xA2,
		},
	}
)

func validReason(kind, code byte) bool { return slices.Contains(reasonCodes[kind], code) }

// nearestReason returns code, or the nearest one that this type of packet may have.
func nearestReason(kind, code byte) byte {
	switch {
	case validReason(kind, code):
		return code
	case code == packets.ErrServerShuttingDown.Code && kind == packets.Connack:
		return packets.ErrServerUnavailable.Code
	case code == packets.ErrBadUsernameOrPassword.Code:
		return packets.ErrNotAuthorized.Code
	}
	return unspecified
}

// returnCode returns the nearest that a CONNACK has before MQTT 5.
func returnCode(code byte) byte {
	switch code {
	case packets.ErrUnsupportedProtocolVersion.Code:
		return packets.Err3UnsupportedProtocolVersion.Code
	case packets.ErrClientIdentifierNotValid.Code:
		return packets.Err3ClientIdentifierNotValid.Code
	case packets.ErrServerBusy.Code, packets.ErrQuotaExceeded.Code,
		packets.ErrServerShuttingDown.Code, packets.ErrServerUnavailable.Code:
		return packets.Err3ServerUnavailable.Code
	}
	return packets.Err3NotAuthorized.Code
}

// maxReasonSize is where a Reason String is cut, in bytes.
const maxReasonSize = 4096

// reasonString returns text that no client will take for a malformed packet.
// A reason can quote what a client sent.
func reasonString(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) || unicode.Is(unicode.Noncharacter_Code_Point, r) {
			return unicode.ReplacementChar
		}
		return r // Map itself replaces a byte that is not UTF-8
	}, text[:min(len(text), maxReasonSize)])
}
