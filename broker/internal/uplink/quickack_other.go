//go:build !linux

package uplink

import "net"

func quickAcker(net.Conn) func() { return func() {} }
