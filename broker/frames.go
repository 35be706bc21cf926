package broker

// mochi allocates whatever length a packet claims, even before CONNECT, and
// takes a DISCONNECT that has only a reason code for a normal one. So lengths
// and that code are followed here, as the bytes go by.

import (
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// largeIncoming is the size above which a packet counts towards a total while it arrives.
const largeIncoming = 64 * limits.KiB

// frames follows where packets begin and end.
type frames struct {
	first          byte // of the current packet
	header         int  // how much of its header has been seen; 0 in its body
	left           int  // of its body
	connected      bool // it is not the first packet
	leftAbnormally bool // a DISCONNECT had a reason code that keeps the will
	inReason       bool
	reserved       limits.Bytes // for the current packet, in the server's arriving
}

func (f *frames) betweenPackets() bool { return f.connected && f.header == 0 && f.left == 0 }

// follow returns how much of data belongs to the current packet, or how much
// comes before a fault.
func (f *frames) follow(data []byte, s *server) (int, error) {
	for i, b := range data {
		switch {
		case f.header == 0 && f.left > 0:
			if f.inReason {
				f.inReason, f.leftAbnormally = false, b != packets.CodeDisconnect.Code
			}
			n := min(f.left, len(data)-i)
			if f.left -= n; f.left == 0 {
				f.release(s)
			}
			return i + n, nil
		case f.header == 0 && !f.connected && b != packets.Connect<<4:
			return i, because(packets.ErrProtocolViolation, "this is not MQTT; TLS and WebSocket each need a listener of their own")
		case f.header == 0:
			f.first, f.header = b, 1
		default:
			f.left |= int(b&0x7f) << (7 * (f.header - 1))
			if f.header++; b < 0x80 {
				if err := f.admit(s); err != nil {
					return i, err
				} else if f.left == 0 {
					return i + 1, nil
				}
			} else if f.header == 5 {
				return i, packets.ErrMalformedVariableByteInteger
			}
		}
	}
	return len(data), nil
}

// admit checks the packet whose header has just ended.
func (f *frames) admit(s *server) error {
	l, size := s.limits(), limits.Bytes(f.header+f.left)
	switch {
	case !f.connected && size > l.MaxConnectSize:
		return because(packets.ErrPacketTooLarge, "a CONNECT of %d bytes is over limits.max_connect_size (%s)", size, l.MaxConnectSize)
	case f.connected && size > l.MaxPacketSize:
		return because(packets.ErrPacketTooLarge, "a packet of %d bytes is over limits.max_packet_size (%s)", size, l.MaxPacketSize)
	case size > largeIncoming:
		if f.reserved = size; limits.Bytes(s.arriving.Add(int64(size))) > max(l.MaxQueuedBytes, size) {
			return because(packets.ErrServerBusy, "the large packets that are arriving just now would pass limits.max_queued_bytes (%s)", l.MaxQueuedBytes)
		}
	}
	f.header, f.connected, f.inReason = 0, true, f.first>>4 == packets.Disconnect && f.left > 0
	return nil
}

func (f *frames) release(s *server) {
	if f.reserved > 0 {
		s.arriving.Add(-int64(f.reserved))
		f.reserved = 0
	}
}
