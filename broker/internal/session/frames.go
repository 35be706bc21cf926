package session

import (
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/internal/limits"
)

const (
	// quickPacket is the largest that is handled where other connections would wait.
	quickPacket = 2 << 10
	// largePacket is the size above which one is refused first when memory is short.
	largePacket = 64 * limits.KiB
)

// frames holds the packet that has begun to arrive.
type frames struct {
	partial      []byte
	header, size int       // 0 until its fixed header is whole
	in           *arrivals // where partial is counted, unless it is small
}

// A frame is one whole packet.
type frame struct {
	packet    []byte
	header    int
	assembled bool // it is in memory of its own, which releaseFrame gives back
}

// nextFrame uses data up to the end of a packet, and returns that if it is whole.
func (c *Connection) nextFrame(data []byte) (f frame, used int, err error) {
	fs := &c.frames
	if fs.partial == nil {
		if c.version == 0 && data[0]>>4 != packets.Connect {
			return f, 0, codec.Decode(new(packets.Packet), 0, data[:1], 1) // which says what it may be instead
		}
		header, size, err := c.measure(data)
		if err != nil {
			return f, 0, err
		}
		if size > 0 && size <= len(data) {
			return frame{packet: data[:size], header: header}, size, nil
		}
	}
	for ; fs.size == 0; used++ {
		if used == len(data) {
			return f, used, nil
		}
		fs.partial = append(fs.partial, data[used])
		fs.header, fs.size, err = c.measure(fs.partial)
		if err != nil {
			return f, used, err
		}
	}
	n := min(len(data)-used, fs.size-len(fs.partial))
	if err := c.growFrame(len(fs.partial) + n); err != nil {
		return f, used, err
	}
	fs.partial = append(fs.partial, data[used:used+n]...)
	if len(fs.partial) == fs.size {
		f = frame{fs.partial, fs.header, true}
		if fs.in != nil {
			fs.in.complete(c)
		}
	}
	return f, used + n, nil
}

// measure is [codec.Frame] within the limits.
func (c *Connection) measure(data []byte) (header, size int, err error) {
	header, size, err = codec.Frame(data)
	switch l := c.limits(); {
	case c.version == 0 && limits.Bytes(size) > l.MaxConnectSize:
		err = Because(packets.ErrPacketTooLarge, "a CONNECT of %d bytes is over limits.max_connect_size (%s)",
			size, l.MaxConnectSize)
	case c.version != 0 && limits.Bytes(size) > l.MaxPacketSize:
		err = Because(packets.ErrPacketTooLarge, "a packet of %d bytes is over limits.max_packet_size (%s)",
			size, l.MaxPacketSize)
	}
	return header, size, err
}

// growFrame makes room for so much of the packet, and for at most as much again.
func (c *Connection) growFrame(needed int) error {
	fs := &c.frames
	if needed <= cap(fs.partial) {
		return nil
	}
	size := min(fs.size, max(2*needed, quickPacket))
	if size > quickPacket {
		if err := c.chargeFrame(limits.Bytes(size)); err != nil {
			return err
		}
	}
	fs.partial = append(make([]byte, 0, size), fs.partial...)
	return nil
}

// chargeFrame counts the packets of strangers apart.
func (c *Connection) chargeFrame(size limits.Bytes) error {
	fs, most := &c.frames, c.limits().MaxQueuedBytes
	room, spare := most, max(most/8, limits.MiB)
	fs.in = &c.registry.arriving
	switch {
	case c.version == 0:
		room, fs.in = spare, &c.registry.connecting
	case limits.Bytes(fs.size) <= largePacket: // these have some left when large ones have none
		room += spare
	}
	ended, ok := fs.in.grow(time.Now(), c, size, room)
	if !ok {
		return Because(packets.ErrServerBusy,
			"the packets that are arriving just now would pass limits.max_queued_bytes (%s)", most)
	}
	for _, slow := range ended {
		slow.fail(Because(packets.ErrServerBusy,
			"its packet was the slowest when those that are arriving filled limits.max_queued_bytes (%s)", most))
	}
	return nil
}

func (c *Connection) releaseFrame() {
	if in := c.frames.in; in != nil {
		in.release(c)
	}
	c.frames = frames{}
}
