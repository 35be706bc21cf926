package broker

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/broker/internal/transport"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// spareConnections may be open past limits.max_connections, to be told so.
const spareConnections = 64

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
		over := int(s.Stats.Connections.Add(1)) - s.limits().MaxConnections
		if over > spareConnections {
			s.hangUp(tcp, errTooManyConnections)
			continue
		}
		s.accepting.Go(func() { s.open(tcp, &authenticator{server: s, listener: listener, excess: over > 0}) })
	}
}

// open does the handshakes below MQTT, and hands the connection to the hub.
func (s *server) open(tcp net.Conn, a *authenticator) {
	ctx, loggedIn := context.WithTimeout(s.stopping, s.limits().ConnectTimeout)
	l := s.Config().Listeners[a.listener]
	layers := transport.Layers{TLS: l.TLS}
	if l.WebSocket != nil {
		layers.WebSocket = func(p *transport.Page) bool { return s.admitsPage(p, l) }
	}
	conn, err := s.hub.Open(ctx, tcp, layers)
	if err != nil {
		if errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = session.ErrNoConnect
		}
		loggedIn()
		s.hangUp(tcp, err)
		return
	}
	a.conn = conn
	conn.Serve(s.sessions.Accept(ctx, loggedIn, conn, a), s.countGone)
}

func (s *server) hangUp(tcp net.Conn, why error) {
	s.sessions.Refused(stats.Connection, why, []any{"from", transport.RemoteOf(tcp).String()})
	tcp.Close()
	s.countGone()
}

func (s *server) countGone() { s.Stats.Connections.Add(-1) }
