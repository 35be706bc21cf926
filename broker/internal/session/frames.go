package session

import (
	"sync/atomic"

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
	header, size int // 0 until its fixed header is whole
	reserved     limits.Bytes
	in           *atomic.Int64 // the registry's count that has reserved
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
		if c.version == 0 && data[0] != packets.Connect<<4 {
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
		if err == nil && fs.size > 0 {
			err = c.reserveFrame()
		}
		if err != nil {
			return f, used, err
		}
	}
	n := min(len(data)-used, fs.size-len(fs.partial))
	fs.partial = append(fs.partial, data[used:used+n]...)
	if len(fs.partial) == fs.size {
		f = frame{fs.partial, fs.header, true}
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

// reserveFrame makes room for the packet whose header has just ended. A tiny one
// always has room, and those of strangers are counted apart.
func (c *Connection) reserveFrame() error {
	fs, most := &c.frames, c.limits().MaxQueuedBytes
	if fs.size > quickPacket {
		room := most
		fs.reserved, fs.in = limits.Bytes(fs.size), &c.registry.arriving
		switch {
		case c.version == 0:
			room, fs.in = max(most/8, limits.MiB), &c.registry.connecting
		case fs.reserved <= largePacket: // these have some left when large ones have none
			room += max(most/8, limits.MiB)
		}
		if limits.Bytes(fs.in.Add(int64(fs.size))) > max(room, fs.reserved) {
			return Because(packets.ErrServerBusy,
				"the packets that are arriving just now would pass limits.max_queued_bytes (%s)", most)
		}
	}
	fs.partial = append(make([]byte, 0, fs.size), fs.partial...)
	return nil
}

func (c *Connection) releaseFrame() {
	if fs := &c.frames; fs.in != nil {
		fs.in.Add(-int64(fs.reserved))
	}
	c.frames = frames{}
}
