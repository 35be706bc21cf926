package transport

import (
	"net"
	"net/netip"
)

// OpenPipe is [Hub.Open] for one end of a [net.Pipe]. Its Remote is port 0 on loopback.
func (h *Hub) OpenPipe(pipe net.Conn) *Conn {
	c := &Conn{Remote: netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 0), hub: h}
	c.medium = &piped{conn: c, pipe: pipe}
	h.running.Add(1)
	return c
}

// piped reads a connection within the process. A pipe holds no bytes, so there is
// never anything to catch up with.
type piped struct {
	conn *Conn
	pipe net.Conn
}

func (p *piped) start() {
	go func() { p.conn.finish(p.conn.readStream(p.pipe)) }()
}

func (p *piped) stopReading() {
	_ = p.pipe.SetReadDeadline(longAgo) // if it is closed, it has ended anyway
}

func (p *piped) wakeReader() {}

func (p *piped) hasInput() bool { return false }

func (p *piped) tryWrite(data []byte) ([]byte, bool) { return data, false }

func (p *piped) write(data []byte) error {
	if len(data) == 0 {
		return nil
	}
	_, err := p.pipe.Write(data)
	return err
}

func (p *piped) abort() { p.pipe.Close() }

func (p *piped) close() { p.pipe.Close() }
