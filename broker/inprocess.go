package broker

import (
	"context"
	"net"
	"net/netip"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// Dial returns a connection within this process, which needs no listener or password:
// it is whichever user it names. Give it to the Go client as client.Options.Dial.
func (b *Broker) Dial(ctx context.Context) (net.Conn, error) {
	s := b.server
	near, far := net.Pipe()
	select {
	case s.pipes <- far:
		return near, nil
	case <-s.stopping.Done():
		return nil, net.ErrClosed
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

// acceptPipes takes them whatever limits.max_connections says, so that a full
// broker does not shut out its own program.
func (s *server) acceptPipes() {
	for {
		select {
		case pipe := <-s.pipes:
			ctx, loggedIn := context.WithTimeout(s.stopping, s.limits().ConnectTimeout)
			conn := s.hub.OpenPipe(pipe)
			s.Stats.Connections.Add(1)
			gone := func() { s.Stats.Connections.Add(-1) }
			conn.Serve(s.sessions.Accept(ctx, loggedIn, conn, trusted{s, conn.Remote}), gone)
		case <-s.stopping.Done():
			return
		}
	}
}

// trusted takes a client of this process at its word.
type trusted struct {
	server *server
	remote netip.AddrPort
}

func (t trusted) Login(_ context.Context, name string, _ []byte) (string, stats.Refusal, packets.Code) {
	switch policy := t.server.policy(); {
	case policy.Open():
		return "", stats.Login, packets.CodeSuccess
	case policy.Admits(name):
		return name, stats.Login, packets.CodeSuccess
	}
	return "", stats.Login, session.Because(packets.ErrNotAuthorized, "a client in the process must name a listed user")
}

func (t trusted) StillAdmits(user string) bool { return t.server.policy().Admits(user) }

func (t trusted) Lists(name string) bool { return name != "" && t.StillAdmits(name) }

func (t trusted) Remote() netip.AddrPort { return t.remote }
