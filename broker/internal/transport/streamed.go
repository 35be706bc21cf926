package transport

import (
	"io"
	"net"
	"time"
)

// streamBuffer is what a connection with a goroutine holds while it waits.
const streamBuffer = 4 << 10

// streamed reads a connection on a goroutine of its own.
type streamed struct {
	conn   *Conn
	tcp    *source
	stream net.Conn // tcp itself, or TLS or WebSocket over it
}

func (s *streamed) start() {
	s.conn.hub.catchUps.enter(s.conn)
	go func() { s.conn.finish(s.conn.readStream(s.stream)) }()
}

// readStream passes on what stream gives, until it fails.
func (c *Conn) readStream(stream io.Reader) error {
	buffer := make([]byte, streamBuffer)
	for {
		c.setIdle(time.Now())
		n, err := stream.Read(buffer)
		c.idleSince.Store(0)
		c.consume(buffer[:n], nil)
		if err != nil {
			return err
		}
	}
}

func (s *streamed) stopReading() {
	_ = s.stream.SetReadDeadline(longAgo) // if it is closed, it has ended anyway
}

func (s *streamed) wakeReader() { s.tcp.wake() }

func (s *streamed) hasInput() bool { return false }

func (s *streamed) tryWrite(data []byte) ([]byte, bool) { return data, false }

func (s *streamed) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	_, err := s.stream.Write(data)
	return err
}

func (s *streamed) abort() { s.tcp.Close() }

func (s *streamed) close() {
	if half, ok := s.stream.(interface{ CloseWrite() error }); ok {
		_ = half.CloseWrite()
	}
	giveUp := time.AfterFunc(linger, s.abort) // a deadline could be moved by a late wakeReader
	defer giveUp.Stop()
	_ = s.tcp.SetReadDeadline(time.Time{})
	s.tcp.resume()
	_, _ = io.Copy(io.Discard, s.tcp.TCPConn)
	s.tcp.Close()
}
