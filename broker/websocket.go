package broker

// mochi's WebSocket listener takes any Origin, so any web page could use a
// broker on its reader's machine.

import (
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
	"time"

	"github.com/coder/websocket"

	"github.com/attesa-mqtt/attesa/config"
)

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
	if err != nil || u.Host != p.host {
		return false
	}
	_, notIP := netip.ParseAddr(u.Hostname())
	return notIP == nil || u.Hostname() == "localhost" || l.TLS != nil || !s.waiter.Settings().Access.Open()
}

// upgrade serves one HTTP request, and makes the connection a WebSocket.
func (c *conn) upgrade(l config.Listener) error {
	var ws *websocket.Conn
	err, over := errors.New("no WebSocket request came; plain MQTT needs a listener without websocket"), make(chan struct{}, 2)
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
	_ = server.Serve(&oneConn{c.server.listeners[c.listener], c.Conn}) // it returns at the second Accept
	select {
	case <-over:
	case <-c.loggingIn.Done():
		return context.Cause(c.loggingIn)
	}
	if err != nil {
		return err
	}
	stream := websocket.NetConn(context.Background(), ws, websocket.MessageBinary)
	in, feed := net.Pipe()
	c.server.running.Go(func() {
		_, _ = io.CopyBuffer(feed, stream, make([]byte, readSize)) // the reader sees any end as EOF
		feed.Close()
	})
	c.Conn = webSocket{stream, in}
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
	in net.Conn
}

func (w webSocket) Read(p []byte) (int, error)        { return w.in.Read(p) }
func (w webSocket) SetReadDeadline(t time.Time) error { return w.in.SetReadDeadline(t) }

func (w webSocket) CloseWrite() error {
	w.in.Close()
	return w.Close()
}
