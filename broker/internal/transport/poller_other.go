//go:build !linux

package transport

import (
	"crypto/tls"
	"net"
)

// Only Linux has a poller.
type poller struct{}

func startPoller(*Hub, int) (*poller, error) { return nil, nil }

func (*poller) stop() {}

func (*poller) catchUp() {}

func (*poller) adopt(*Conn, *net.TCPConn, *tls.Conn) medium { return nil }
