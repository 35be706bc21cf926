package mqttconn

import (
	"net"
	"syscall"
)

// quickAcker returns a function that has TCP acknowledge what was read at once.
// Mosquitto by default holds back small writes until then, and the 40 ms that
// Linux would wait are enough for a burst to overflow its queue.
func quickAcker(c net.Conn) func() {
	tcp, ok := rawTCP(c)
	if !ok {
		return func() {}
	}
	raw, _ := tcp.SyscallConn() // fails only for a nil connection
	set := func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_QUICKACK, 1) }
	return func() { _ = raw.Control(set) }
}

// rawTCP returns the socket beneath TLS and WebSocket.
func rawTCP(c net.Conn) (*net.TCPConn, bool) {
	for {
		wrapper, ok := c.(interface{ NetConn() net.Conn })
		if !ok {
			tcp, ok := c.(*net.TCPConn)
			return tcp, ok
		}
		c = wrapper.NetConn()
	}
}
