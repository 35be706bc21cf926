//go:build !unix

package broker

import "net"

// There is no direct use of a socket here, so every connection goes through package net.
type direct struct{}

func newDirect(net.Conn) *direct { return nil }

func (*direct) read() (*block, []byte, error) { return nil, nil, net.ErrClosed }
func (*direct) write([]byte) int              { return 0 }
