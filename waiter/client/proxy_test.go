package client

import (
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy is a network that a test can break.
type proxy struct {
	address string
	target  atomic.Pointer[string] // nil refuses connections
	// cutAt, given bytes on their way to the client, says to drop them and the connection.
	cutAt atomic.Pointer[func([]byte) bool]
	mute  atomic.Bool // the client hears nothing, and the connection stays

	mu    sync.Mutex
	conns []net.Conn
}

func startProxy(t *testing.T, target string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	p := &proxy{address: listener.Addr().String()}
	p.target.Store(&target)
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go p.carry(conn)
		}
	}()
	t.Cleanup(func() { listener.Close(); p.cut() })
	return p
}

func (p *proxy) carry(client net.Conn) {
	defer client.Close()
	target := p.target.Load()
	if target == nil {
		return
	}
	server, err := net.Dial("tcp", *target)
	if err != nil {
		return
	}
	p.mu.Lock()
	p.conns = append(p.conns, client)
	p.mu.Unlock()
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if cutAt := p.cutAt.Load(); err != nil || cutAt != nil && (*cutAt)(buffer[:n]) {
			return
		}
		if !p.mute.Load() {
			_, _ = client.Write(buffer[:n])
		}
	}
}

func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, conn := range p.conns {
		conn.Close()
	}
}
