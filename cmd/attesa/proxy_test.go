//go:build unix

package main

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"

	"github.com/rogpeppe/go-internal/testscript"
)

func (s *scene) lose(ts *testscript.TestScript, args []string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	ts.Check(err)
	s.t.Cleanup(func() { listener.Close() })
	ts.Setenv("ATTESA_BROKER", listener.Addr().String())

	var lost atomic.Bool
	cutAt := func(b []byte) bool { return bytes.Contains(b, []byte(args[0])) && !lost.Swap(true) }
	go func(target string) {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go carry(conn, target, cutAt)
		}
	}(s.broker.Address)
}

// carry joins client to target, until cutAt says so of bytes for the client.
func carry(client net.Conn, target string, cutAt func([]byte) bool) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	go func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	}()
	for buffer := make([]byte, 64<<10); ; {
		n, err := server.Read(buffer)
		if err != nil || cutAt(buffer[:n]) {
			return
		}
		_, _ = client.Write(buffer[:n])
	}
}
