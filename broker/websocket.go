package broker

// mochi's WebSocket listener takes any Origin, so any web page could use a
// broker on its reader's machine.

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/attesa-mqtt/attesa/config"
)

var errNoWebSocket = errors.New("no WebSocket request came; plain MQTT needs a listener without websocket, and wss:// one with tls")

// A page is where a browser says that a WebSocket comes from, and goes to.
type page struct{ origin, host string }

// admitsPage also takes an origin that is the listener's own address, which
// some libraries send. A page could make its own name lead here, so a name
// counts only where TLS or a login stands in its way.
func (s *server) admitsPage(p *page, l config.Listener) bool {
	if slices.Contains(l.WebSocket.Origins, p.origin) {
		return true
	}
	u, err := url.Parse(p.origin)
	if err != nil || u.Host != p.host || l.TLS != nil && u.Scheme != "https" {
		return false
	}
	_, notIP := netip.ParseAddr(u.Hostname())
	return notIP == nil || u.Hostname() == "localhost" || l.TLS != nil || !s.waiter.Settings().Access.Open()
}

// upgrade serves one HTTP request, and makes the connection a WebSocket.
func (c *conn) upgrade(l config.Listener) error {
	first := make([]byte, 1)
	if _, err := io.ReadFull(c.Conn, first); err != nil {
		return err
	}
	if first[0] < 'A' { // package http would wait for the end of a line
		return errNoWebSocket
	}
	var ws *websocket.Conn
	err, over := errNoWebSocket, make(chan struct{}, 2)
	server := &http.Server{
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if ws, err = c.acceptWebSocket(w, r, l); err == nil {
				over <- struct{}{}
			}
		}),
		ConnState: func(_ net.Conn, state http.ConnState) {
			if state == http.StateClosed {
				over <- struct{}{}
			}
		},
	}
	server.SetKeepAlivesEnabled(false)
	whole := readAhead{c.Conn, io.MultiReader(bytes.NewReader(first), c.Conn)}
	_ = server.Serve(&oneConn{c.server.listeners[c.listener], whole}) // it returns at the second Accept
	select {
	case <-over:
	case <-c.loggingIn.Done():
		return context.Cause(c.loggingIn)
	}
	if err != nil {
		return err
	}
	c.Conn = newWebSocket(ws, &c.server.running)
	return nil
}

func (c *conn) acceptWebSocket(w http.ResponseWriter, r *http.Request, l config.Listener) (*websocket.Conn, error) {
	if origin := r.Header.Get("Origin"); origin != "" {
		if c.page = (&page{strings.ToLower(origin), strings.ToLower(r.Host)}); !c.server.admitsPage(c.page, l) {
			http.Error(w, "this origin is not listed in websocket.origins", http.StatusForbidden)
			return nil, fmt.Errorf("origin %.200q is not listed in websocket.origins", origin)
		}
	}
	return websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"mqtt", "mqttv3.1"}, InsecureSkipVerify: true})
}

// A readAhead is a connection with the bytes put back that were taken from it.
type readAhead struct {
	net.Conn
	all io.Reader
}

func (r readAhead) Read(p []byte) (int, error) { return r.all.Read(p) }

// oneConn is a listener that has one connection to give.
type oneConn struct {
	net.Listener
	conn net.Conn
}

func (l *oneConn) Close() error { return nil }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}

// A webSocket is read through a pipe, because a read deadline on the stream
// itself would close it before the last packets were written.
type webSocket struct {
	net.Conn
	ws   *websocket.Conn
	in   net.Conn
	feed func() // started by the first Read, since only a connection that was read is sure to be closed
}

func newWebSocket(ws *websocket.Conn, running *sync.WaitGroup) *webSocket {
	stream := websocket.NetConn(context.Background(), ws, websocket.MessageBinary)
	in, out := net.Pipe()
	return &webSocket{stream, ws, in, sync.OnceFunc(func() {
		running.Go(func() {
			_, _ = io.CopyBuffer(out, stream, make([]byte, readSize)) // the reader sees any end as EOF
			out.Close()
		})
	})}
}

func (w *webSocket) Read(p []byte) (int, error) {
	w.feed()
	return w.in.Read(p)
}

func (w *webSocket) SetReadDeadline(t time.Time) error { return w.in.SetReadDeadline(t) }

// CloseWrite goes past the stream, whose Close may drop the socket before the close frame is out.
func (w *webSocket) CloseWrite() error {
	w.in.Close()
	return w.ws.Close(websocket.StatusNormalClosure, "")
}
