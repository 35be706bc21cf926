package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/broker/internal/transport"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/base/certs"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

func (s *server) listen(listeners []config.Listener) error {
	for _, l := range listeners {
		listener, err := transport.Listen(l.Address)
		if err != nil {
			return err
		}
		s.listeners = append(s.listeners, listener)
	}
	return nil
}

func (s *server) closeListeners() {
	for _, l := range s.listeners {
		l.Close()
	}
}

func (s *server) accept(listener int) {
	for pause := time.Duration(0); ; {
		tcp, err := s.listeners[listener].Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			s.Log.Error("cannot accept a connection; if files have run out, raise the limit on open files",
				"error", err)
			pause = min(2*pause+5*time.Millisecond, time.Second)
			select {
			case <-time.After(pause):
			case <-s.stopping.Done():
			}
			continue
		}
		pause = 0
		p, ok := s.awaitPlace()
		if !ok {
			tcp.Close()
			return
		}
		s.accepting.Go(func() { s.open(tcp, listener, p) })
	}
}

// open does the handshakes below MQTT, and hands the connection to the hub.
func (s *server) open(tcp net.Conn, listener int, p place) {
	ctx, loggedIn := context.WithTimeout(p.ctx, s.limits().ConnectTimeout)
	began := time.Now()
	l := s.Config().Listeners[listener]
	layers := transport.Layers{TLS: l.TLS, SocketShare: int(s.limits().SocketShare())}
	if l.WebSocket != nil {
		layers.WebSocket = func(page *transport.Page) bool { return s.admitsPage(page, l) }
	}
	conn, err := s.hub.Open(ctx, tcp, layers)
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = session.ErrNoConnect
		} else if advised := certs.AdviseOnCiphers(err, l.TLS); advised != nil {
			err = advised
		}
		loggedIn()
		s.sessions.Refused(stats.Connection, err, stats.Party{Address: transport.RemoteOf(tcp)})
		tcp.Close()
		p.leave()
		return
	}
	a := &authenticator{server: s, conn: conn, listener: listener, excess: p.excess}
	c := s.sessions.Accept(ctx, loggedIn, conn, a)
	if conn.Certificates == nil {
		conn.Serve(c, p.leave)
		return
	}
	expiry := &expiryWatch{chain: conn.Certificates}
	expiry.start(began, c.CheckLogin)
	leave := p.leave
	conn.Serve(c, func() {
		expiry.stop()
		leave()
	})
}
