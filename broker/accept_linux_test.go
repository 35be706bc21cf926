package broker_test

import (
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAListenerOutlivesAnAcceptError(t *testing.T) {
	b := start(t, "")
	var usual syscall.Rlimit
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	must(syscall.Getrlimit(syscall.RLIMIT_NOFILE, &usual))
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0)
	must(err)
	file := os.NewFile(uintptr(socket), "client")
	defer file.Close()
	address, err := net.ResolveTCPAddr("tcp", b.address)
	must(err)

	func() {
		must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &syscall.Rlimit{Cur: 0, Max: usual.Max}))
		defer func() { must(syscall.Setrlimit(syscall.RLIMIT_NOFILE, &usual)) }()
		must(syscall.Connect(socket, &syscall.SockaddrInet4{Port: address.Port, Addr: [4]byte{127, 0, 0, 1}}))
		b.ours.Log.Await(t, "cannot accept")
	}()
	b.dial(mqtt.Options{}).Publish("t", "accepted")
	must(b.ours.Close()) // the test's end closes it a second time
}
