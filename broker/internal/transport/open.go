package transport

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"time"
)

// socketBuffer keeps the kernel from taking megabytes for each client, which
// would also make a slow reader look stalled.
const socketBuffer = 128 << 10

// Listen opens a TCP listener.
func Listen(address string) (net.Listener, error) {
	lc := net.ListenConfig{KeepAlive: 5 * time.Minute} // Go's 15 s would keep sleeping devices awake
	lc.SetMultipathTCP(false)
	return lc.Listen(context.Background(), "tcp", address)
}

// Layers are what lies between TCP and the handler's protocol.
type Layers struct {
	TLS *tls.Config
	// WebSocket, if set, says whether a browser's page may connect.
	WebSocket func(*Page) bool
	// SocketShare, if set, is about half of what the kernel may hold unsent for the client.
	SocketShare int
}

// RemoteOf returns the other end of a TCP connection.
func RemoteOf(tcp net.Conn) netip.AddrPort {
	remote := tcp.RemoteAddr().(*net.TCPAddr).AddrPort()
	return netip.AddrPortFrom(remote.Addr().Unmap(), remote.Port())
}

// Open does the handshakes on a connection from [Listen], and gives up with
// ctx. After an error the caller closes tcp.
func (h *Hub) Open(ctx context.Context, tcp net.Conn, layers Layers) (*Conn, error) {
	defer context.AfterFunc(ctx, func() { tcp.Close() })()
	if err := limitBuffers(tcp.(*net.TCPConn), layers.SocketShare); err != nil {
		return nil, err
	}
	c := &Conn{Remote: RemoteOf(tcp), hub: h, segments: segments{size: layers.SocketShare}}
	bottom := &source{TCPConn: tcp.(*net.TCPConn), conn: c}
	stream := net.Conn(bottom)
	var secure *tls.Conn
	if layers.TLS != nil {
		var err error
		secure, err = h.handshakes.shake(ctx, bottom, layers.TLS)
		if err != nil {
			return nil, err
		}
		stream, c.Certificates = secure, secure.ConnectionState().PeerCertificates
	}
	if layers.WebSocket == nil {
		c.medium = h.poller.adopt(c, tcp.(*net.TCPConn), secure)
	} else {
		ws, err := c.upgrade(ctx, stream, layers.WebSocket)
		if err != nil {
			return nil, err
		}
		stream, bottom.settle = ws, ws.settle
	}
	if c.medium == nil {
		c.medium = &streamed{conn: c, tcp: bottom, stream: stream}
	}
	h.running.Add(1)
	return c, nil
}

// limitBuffers with a share also keeps the receive buffer at about its first size.
func limitBuffers(tcp *net.TCPConn, share int) error {
	err := tcp.SetWriteBuffer(socketBuffer)
	if err != nil || share == 0 {
		return err
	}
	return errors.Join(tcp.SetReadBuffer(socketBuffer/2), limitUnsent(tcp, share))
}

// segments are the pieces in which the kernel is given a connection's bytes. They are the writer's.
type segments struct {
	size   int // 0 leaves it to the kernel
	filled int // of the last one
}

// A carrier lies under TLS, so that a loop can take the socket after the handshake.
type carrier struct{ net.Conn }
