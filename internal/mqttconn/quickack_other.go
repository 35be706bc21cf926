//go:build !linux

package mqttconn

import "net"

func quickAcker(net.Conn) func() { return func() {} }
