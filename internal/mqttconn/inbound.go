package mqttconn

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"math"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/eclipse/paho.mqtt.golang/packets"
)

// bufferSize is how much of a buffer is kept between bursts.
const bufferSize = 32 << 10

// oversize is put before the topic of a message whose payload was skipped.
// Nothing else arrives under it, since nothing under "$" is subscribed to.
const oversize = "$oversize/"

var (
	errMalformed = errors.New("the broker sent a malformed packet; is that an MQTT port, and the right scheme?")
	errAborted   = errors.New("closed on this side") // paho would take net.ErrClosed for no error
)

// inbound takes whole packets off the network as fast as they come, because a
// broker drops what a full socket does not take. It reads no further while it
// holds a quarter of limits.max_queued_bytes_per_client.
type inbound struct {
	socket   *socket
	quickAck func()
	inPacket bool         // only run touches it
	waiting  atomic.Bool  // for the network
	reads    atomic.Int64 // that brought anything
	pieces   atomic.Int64 // reads that went on with a packet, as most do on a slow link

	mu      sync.Mutex
	changed *sync.Cond
	packets bytes.Buffer
	arrived Position
	err     error
}

func newInbound(s *socket) *inbound {
	in := &inbound{socket: s}
	in.changed = sync.NewCond(&in.mu)
	return in
}

// Read is the network's, observed.
func (in *inbound) Read(p []byte) (int, error) {
	in.socket.acks.flush(in.socket.out)
	in.waiting.Store(true)
	n, err := in.socket.Conn.Read(p)
	in.waiting.Store(false)
	in.reads.Add(1)
	if in.inPacket {
		in.pieces.Add(1)
	}
	in.quickAck()
	return n, err
}

func (in *inbound) run() {
	in.quickAck = quickAcker(in.socket.Conn)
	network, scratch := bufio.NewReaderSize(in, bufferSize), make([]byte, 0, 1024)
	for {
		packet, size, err := in.readPacket(network, scratch)
		if err != nil {
			in.end(err)
			in.socket.out.close() // or a sender could wait for room for ever
			return
		}
		if in.takesPuback(packet) {
			continue
		}
		if in.socket.owner.options.AckBursts {
			in.socket.acks.note(packet)
		}
		arrived, ok := in.put(packet, size)
		switch kind := packet[0] >> 4; {
		case !ok:
			return
		case kind == packets.Pingresp:
			in.socket.pings.answered()
		case kind == packets.Publish && in.socket.owner.options.OnArrival != nil:
			in.socket.owner.options.OnArrival(arrived)
		}
	}
}

// takesPuback keeps from paho's MQTT 3.1.1 client the answers to what it did not send.
func (in *inbound) takesPuback(packet []byte) bool {
	c := in.socket.owner
	isPuback := packet[0]>>4 == packets.Puback && len(packet) == 4
	return isPuback && !c.options.MQTT5 && c.replies.settle(binary.BigEndian.Uint16(packet[2:]), "")
}

// readPacket returns the next packet, and the size that its body had on the wire.
func (in *inbound) readPacket(network *bufio.Reader, scratch []byte) ([]byte, int, error) {
	in.inPacket = false
	first, err := network.ReadByte()
	if err != nil {
		return nil, 0, err
	}
	in.inPacket = true
	size, err := binary.ReadUvarint(network) // MQTT spells a length the same way
	switch {
	case err != nil:
		return nil, 0, err
	case size >= 1<<28:
		return nil, 0, errMalformed
	case size <= uint64(in.socket.owner.limits().MaxPacketSize):
		header := binary.AppendUvarint(append(scratch, first), size)
		packet := slices.Grow(header, int(size))[:len(header)+int(size)]
		_, err = io.ReadFull(network, packet[len(header):])
		return packet, int(size), err
	case first>>4 != packets.Publish:
		return nil, 0, errMalformed
	default:
		packet, err := skipPayload(network, first, int(size), in.socket.owner.options.MQTT5)
		return packet, int(size), err
	}
}

// skipPayload leaves a PUBLISH its flags and id, so that it is acknowledged as
// usual, and its former size as its payload. Hanging up instead would let one
// retained message end every connection.
func skipPayload(network *bufio.Reader, first byte, size int, mqtt5 bool) ([]byte, error) {
	var length [2]byte
	if _, err := io.ReadFull(network, length[:]); err != nil {
		return nil, err
	}
	topicLength, idLength := int(binary.BigEndian.Uint16(length[:])), 0
	if qos := first >> 1 & 3; qos > 0 {
		idLength = 2
	}
	head := make([]byte, topicLength+idLength)
	if _, err := io.ReadFull(network, head); err != nil {
		return nil, err
	}
	rest := size - len(length) - len(head)
	if mqtt5 {
		head = append(head, peekProperties(network, rest)...)
	}
	if _, err := network.Discard(rest); err != nil {
		return nil, err
	}
	topic := append([]byte(oversize), head[:min(topicLength, math.MaxUint16-len(oversize))]...)
	body := slices.Concat(binary.BigEndian.AppendUint16(nil, uint16(len(topic))), topic, head[topicLength:])
	body = binary.BigEndian.AppendUint32(body, uint32(size))
	return append(binary.AppendUvarint([]byte{first}, uint64(len(body))), body...), nil
}

// peekProperties returns the MQTT 5 properties that come next, within rest bytes,
// or an empty list if they are too many for the buffer.
func peekProperties(network *bufio.Reader, rest int) []byte {
	ahead, _ := network.Peek(max(0, min(rest, bufferSize))) // the next read reports an error
	length, n := binary.Uvarint(ahead)
	if n <= 0 || length > uint64(len(ahead)-n) {
		return []byte{0}
	}
	return ahead[:n+int(length)]
}

// put waits for room, and reports false if the socket has ended.
func (in *inbound) put(packet []byte, size int) (Position, bool) {
	room := int64(in.socket.owner.limits().MaxQueuedBytesPerClient / 4)
	in.mu.Lock()
	defer in.mu.Unlock()
	for int64(in.packets.Len()) > room && in.err == nil {
		in.changed.Wait()
	}
	if in.err != nil {
		return Position{}, false
	}
	if packet[0]>>4 == packets.Publish {
		in.arrived.Messages++
		in.arrived.Bytes += int64(size)
	}
	in.packets.Write(packet)
	in.changed.Broadcast()
	return in.arrived, true
}

// take waits for bytes. The error comes after all that arrived before it.
func (in *inbound) take(p []byte) (int, error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	for in.packets.Len() == 0 {
		if in.err != nil {
			return 0, in.err
		}
		in.changed.Wait()
	}
	n, _ := in.packets.Read(p)
	if in.packets.Len() == 0 && in.packets.Cap() > bufferSize {
		in.packets = bytes.Buffer{}
	}
	in.changed.Broadcast()
	return n, nil
}

func (in *inbound) position() Position {
	in.mu.Lock()
	defer in.mu.Unlock()
	return in.arrived
}

// cause returns why reading ended, or otherwise if it has not.
func (in *inbound) cause(otherwise error) error {
	in.mu.Lock()
	defer in.mu.Unlock()
	return cmp.Or(in.err, otherwise)
}

func (in *inbound) end(err error) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.err == nil {
		in.err = err
	}
	in.changed.Broadcast()
}

func (in *inbound) discard() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.packets = bytes.Buffer{}
	in.err = errAborted
	in.changed.Broadcast()
}
