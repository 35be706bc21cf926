package mqtt

import (
	"bufio"
	"net"
	"testing"
)

// Bare returns a client that has sent no CONNECT, on a connection that the caller will close.
func Bare(t testing.TB, conn net.Conn, version byte) *Client {
	return &Client{Conn: conn, Version: version, t: t, in: bufio.NewReader(conn), manualAck: true}
}
