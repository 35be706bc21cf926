package mqttconn

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

func TestTheEnvironmentChoosesTheProxy(t *testing.T) {
	for name, value := range map[string]string{
		"HTTPS_PROXY": "secure.example:3128",
		"HTTP_PROXY":  "http://plain.example",
		"ALL_PROXY":   "socks5://all.example:1080",
		"NO_PROXY":    "near.example",
	} {
		t.Setenv(name, value)
		t.Setenv(strings.ToLower(name), value)
	}
	for broker, want := range map[string]string{
		"tls://far.example:8883":  "http://secure.example:3128",
		"wss://far.example:443":   "http://secure.example:3128",
		"ws://far.example:80":     "http://plain.example",
		"tcp://far.example:1883":  "socks5://all.example:1080",
		"tls://near.example:8883": "<nil>",
		"tcp://127.0.0.1:1883":    "<nil>",
	} {
		u, _ := url.Parse(broker)
		if got, err := ProxyFromEnvironment(u); err != nil || fmt.Sprint(got) != want {
			t.Errorf("%s: got %v and error %v, want %s", broker, got, err, want)
		}
	}
}

// throughProxy dials a broker by a proxy that serve plays, and returns what then comes.
// The proxy's own address stands for the broker's.
func throughProxy(t *testing.T, via string, serve func(net.Conn)) (string, error) {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	go func() {
		if conn, err := l.Accept(); err == nil {
			serve(conn)
			conn.Close()
		}
	}()
	o := Options{
		Proxy:  func(*url.URL) (*url.URL, error) { return url.Parse(via + l.Addr().String()) },
		Limits: func() *limits.Limits { return &limits.Limits{ConnectTimeout: time.Minute} },
	}
	conn, err := o.dial(t.Context(), &url.URL{Scheme: "tcp", Host: l.Addr().String()})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	fmt.Fprint(conn, "hello")
	answer, err := io.ReadAll(conn)
	return string(answer), err
}

func echoHello(conn net.Conn) { _, _ = io.CopyN(conn, conn, int64(len("hello"))) }

func TestAnHTTPProxyIsAskedForATunnel(t *testing.T) {
	serve := func(conn net.Conn) {
		r, err := http.ReadRequest(bufio.NewReader(conn))
		if err != nil || r.Method != http.MethodConnect || r.Host != conn.LocalAddr().String() ||
			r.Header.Get("Proxy-Authorization") != "Basic bWU6cHc=" {
			fmt.Fprint(conn, "HTTP/1.1 407 Who are you\r\n\r\n")
			return
		}
		fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
		echoHello(conn)
	}
	if got, err := throughProxy(t, "http://me:pw@", serve); got != "hello" {
		t.Errorf("got %q and error %v", got, err)
	}
	_, err := throughProxy(t, "http://me:secret@", serve)
	if text := fmt.Sprint(err); !strings.Contains(text, "407 Who are you") || strings.Contains(text, "secret") {
		t.Errorf("a refusal reads %q", text)
	}
}

func TestASOCKSProxyIsAskedToConnect(t *testing.T) {
	got, err := throughProxy(t, "socks5://", func(conn net.Conn) {
		const greeting, request = 3, 10
		_, _ = io.CopyN(io.Discard, conn, greeting)
		_, _ = conn.Write([]byte{5, 0})
		_, _ = io.CopyN(io.Discard, conn, request)
		_, _ = conn.Write([]byte{5, 0, 0, 1, 127, 0, 0, 1, 0, 0})
		echoHello(conn)
	})
	if got != "hello" {
		t.Errorf("got %q and error %v", got, err)
	}
}
