//go:build unix

package broker

import (
	"io"
	"net"
	"syscall"
)

// A direct is a socket used below package net, which can neither write without
// waiting nor wait without holding a buffer. It has one reader and one writer.
type direct struct {
	raw syscall.RawConn
	// The callbacks are bound once and pass values in fields, so that they allocate nothing.
	onReadable, onWritable func(fd uintptr) bool

	block    *block
	received int
	err      error

	outgoing []byte
	sent     int
}

func newDirect(tcp net.Conn) *direct {
	raw, err := tcp.(syscall.Conn).SyscallConn()
	if err != nil {
		return nil
	}
	d := &direct{raw: raw}
	d.onReadable = func(fd uintptr) bool {
		b := blocks.Get().(*block)
		for d.err = syscall.EINTR; d.err == syscall.EINTR; { //nolint:errorlint // a bare Errno
			d.received, d.err = syscall.Read(int(fd), b[:])
		}
		if d.received > 0 {
			d.block = b
		} else {
			blocks.Put(b)
		}
		return d.err != syscall.EAGAIN //nolint:errorlint // a bare Errno
	}
	d.onWritable = func(fd uintptr) bool {
		d.sent, _ = syscall.Write(int(fd), d.outgoing)
		return true
	}
	return d
}

// read waits for bytes, and returns them in a block from the pool.
func (d *direct) read() (b *block, data []byte, err error) {
	switch err := d.raw.Read(d.onReadable); {
	case err != nil:
		return nil, nil, err
	case d.err != nil:
		return nil, nil, d.err
	case d.block == nil:
		return nil, nil, io.EOF
	}
	b, d.block = d.block, nil
	return b, b[:d.received], nil
}

// write returns how much the socket took at once. An error is left for the
// ordinary write of the rest to find.
func (d *direct) write(data []byte) int {
	d.outgoing, d.sent = data, 0
	_ = d.raw.Write(d.onWritable)
	d.outgoing = nil
	return max(d.sent, 0)
}
