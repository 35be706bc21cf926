package upstream

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"net"
	"slices"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// oversize is put before the topic of a message whose payload was skipped.
// Nothing else arrives under it, since the waiter subscribes to nothing under "$".
const oversize = "$oversize/"

var errMalformed = errors.New("the broker sent a malformed packet; is that an MQTT port, and the right scheme?")

// A sieve is a connection that skips the payload of any message over the limit.
// paho's own limit hangs up instead, so one large message would interrupt every
// wait, and a retained one would do so at each reconnection.
type sieve struct {
	net.Conn
	in    *bufio.Reader
	limit func() limits.Bytes
	ahead []byte // to be read before anything more of in
	left  int    // of the current packet, in in
}

func newSieve(socket net.Conn, limit func() limits.Bytes) *sieve {
	return &sieve{Conn: socket, in: bufio.NewReaderSize(socket, 32<<10), limit: limit}
}

func (s *sieve) Read(p []byte) (n int, err error) {
	if len(s.ahead) == 0 && s.left == 0 {
		if err := s.nextPacket(); err != nil {
			return 0, err
		}
	}
	if len(s.ahead) > 0 {
		n = copy(p, s.ahead)
		s.ahead = s.ahead[n:]
		return n, nil
	}
	n, err = s.in.Read(p[:min(len(p), s.left)])
	s.left -= n
	return n, err
}

func (s *sieve) nextPacket() error {
	first, err := s.in.ReadByte()
	if err != nil {
		return err
	}
	size, err := binary.ReadUvarint(s.in) // MQTT spells a length the same way
	switch {
	case err != nil:
		return err
	case size <= uint64(s.limit()):
		s.ahead, s.left = binary.AppendUvarint([]byte{first}, size), int(size)
		return nil
	case first>>4 != packets.Publish || size >= 1<<28:
		return errMalformed
	default:
		return s.skipPayload(first, int(size))
	}
}

// skipPayload leaves a PUBLISH its flags and id, so that it is acknowledged as usual.
func (s *sieve) skipPayload(first byte, size int) error {
	var length [2]byte
	if _, err := io.ReadFull(s.in, length[:]); err != nil {
		return err
	}
	topicLength, idLength := int(binary.BigEndian.Uint16(length[:])), 0
	if qos := first >> 1 & 3; qos > 0 {
		idLength = 2
	}
	head := make([]byte, topicLength+idLength)
	if _, err := io.ReadFull(s.in, head); err != nil {
		return err
	}
	if _, err := s.in.Discard(size - len(length) - len(head)); err != nil {
		return err
	}
	topic := append([]byte(oversize), head[:min(topicLength, math.MaxUint16-len(oversize))]...)
	body := slices.Concat(binary.BigEndian.AppendUint16(nil, uint16(len(topic))), topic, head[topicLength:])
	s.ahead = append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...)
	return nil
}
