package transport

// This file bounds what the kernel holds for a client that does not read. Bytes in
// flight are left alone, so a distant client that does read is as fast as ever.

import (
	"errors"
	"net"

	"golang.org/x/sys/unix"
)

// limitUnsent makes the kernel begin no new segment while it has share bytes unsent.
func limitUnsent(tcp *net.TCPConn, share int) error {
	raw, err := tcp.SyscallConn()
	if err != nil {
		return err
	}
	controlErr := raw.Control(func(fd uintptr) {
		err = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, share)
	})
	return errors.Join(controlErr, err)
}

// write is write(2), but ends a segment after every size bytes. The kernel would
// otherwise fill its last one to 64 KiB, whatever limitUnsent says.
func (s *segments) write(fd int, data []byte) (sent int, err error) {
	if s.size == 0 {
		return unix.Write(fd, data)
	}
	for sent < len(data) {
		piece, flags := data[sent:], unix.MSG_NOSIGNAL
		if left := s.size - s.filled; len(piece) >= left {
			piece, flags = piece[:left], flags|unix.MSG_EOR
		}
		n, err := unix.SendmsgN(fd, piece, nil, nil, flags)
		switch {
		case errors.Is(err, unix.EINTR):
			continue
		case err != nil && sent > 0: // the next call meets it again
			return sent, nil
		case err != nil:
			return 0, err
		}
		sent += n
		s.filled = (s.filled + n) % s.size
	}
	return sent, nil
}

func (s *source) Write(data []byte) (sent int, err error) {
	raw, err := s.SyscallConn()
	if err != nil {
		return 0, err
	}
	waitErr := raw.Write(func(fd uintptr) (done bool) {
		for err = nil; sent < len(data) && (err == nil || errors.Is(err, unix.EINTR)); {
			var n int
			n, err = s.conn.segments.write(int(fd), data[sent:])
			sent += max(0, n)
		}
		return !errors.Is(err, unix.EAGAIN)
	})
	if waitErr != nil {
		return sent, waitErr
	}
	return sent, err
}
