package transport

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/coder/websocket"
)

var errNoWebSocket = errors.New("no WebSocket request came; " +
	"plain MQTT needs a listener without websocket, and wss:// one with tls")

// A Page is where a browser says that a WebSocket comes from and goes to, in lower case.
type Page struct{ Origin, Host string }

// upgrade serves one HTTP request, and returns the WebSocket that it asks for.
func (c *Conn) upgrade(ctx context.Context, stream net.Conn, admits func(*Page) bool) (*webSocket, error) {
	first := make([]byte, 1)
	if _, err := io.ReadFull(stream, first); err != nil {
		return nil, err
	}
	if first[0] < 'A' { // package http would wait for the end of a line
		return nil, errNoWebSocket
	}
	var ws *websocket.Conn
	err, over := errNoWebSocket, make(chan struct{}, 2)
	server := &http.Server{
		MaxHeaderBytes: 16 << 10,
		ErrorLog:       slog.NewLogLogger(slog.DiscardHandler, slog.LevelError),
		Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			ws, err = c.acceptWebSocket(w, r, admits)
			if err == nil {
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
	whole := readAhead{stream, io.MultiReader(bytes.NewReader(first), stream)}
	_ = server.Serve(&oneConn{whole, stream.LocalAddr()}) // it returns at the second Accept
	select {
	case <-over:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if err != nil {
		return nil, err
	}
	return newWebSocket(ws, &c.hub.running), nil
}

func (c *Conn) acceptWebSocket(
	w http.ResponseWriter, r *http.Request, admits func(*Page) bool,
) (*websocket.Conn, error) {
	if origin := r.Header.Get("Origin"); origin != "" {
		c.Page = &Page{strings.ToLower(origin), strings.ToLower(r.Host)}
		if !admits(c.Page) {
			http.Error(w, "this origin is not listed in websocket.origins", http.StatusForbidden)
			return nil, fmt.Errorf("origin %.200q is not listed in websocket.origins", origin)
		}
	}
	return websocket.Accept(w, r, &websocket.AcceptOptions{
		Subprotocols:       []string{"mqtt", "mqttv3.1"},
		InsecureSkipVerify: true,
	})
}

// A readAhead is a connection with the bytes put back that were taken from it.
type readAhead struct {
	net.Conn
	all io.Reader
}

func (r readAhead) Read(p []byte) (int, error) { return r.all.Read(p) }

// oneConn is a listener that has one connection to give.
type oneConn struct {
	conn net.Conn
	addr net.Addr
}

func (l *oneConn) Addr() net.Addr { return l.addr }

func (l *oneConn) Close() error { return nil }

func (l *oneConn) Accept() (net.Conn, error) {
	conn := l.conn
	if conn == nil {
		return nil, net.ErrClosed
	}
	l.conn = nil
	return conn, nil
}

// A webSocket is read through a pipe, because a read deadline on the stream
// itself would close it before the last packets were written.
type webSocket struct {
	net.Conn
	ws      *websocket.Conn
	in, out net.Conn
	feed    func() // started by the first Read, since only a connection that was read is sure to be closed
}

func newWebSocket(ws *websocket.Conn, running *sync.WaitGroup) *webSocket {
	stream := websocket.NetConn(context.Background(), ws, websocket.MessageBinary)
	in, out := net.Pipe()
	return &webSocket{stream, ws, in, out, sync.OnceFunc(func() {
		running.Go(func() {
			_, _ = io.CopyBuffer(out, stream, make([]byte, streamBuffer)) // the reader sees any end as EOF
			out.Close()
		})
	})}
}

func (w *webSocket) Read(p []byte) (int, error) {
	w.feed()
	return w.in.Read(p)
}

// settle returns once the reader has come back for more, or has gone.
func (w *webSocket) settle() { _, _ = w.out.Write(nil) }

func (w *webSocket) SetReadDeadline(t time.Time) error { return w.in.SetReadDeadline(t) }

// CloseWrite goes past the stream, whose Close may drop the socket before the close frame is out.
func (w *webSocket) CloseWrite() error {
	w.in.Close()
	return w.ws.Close(websocket.StatusNormalClosure, "")
}
