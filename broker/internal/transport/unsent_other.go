//go:build !linux

package transport

import "net"

// limitUnsent bounds what the kernel holds for a client that does not read.
func limitUnsent(tcp *net.TCPConn, share int) error { return tcp.SetWriteBuffer(2 * share) }
