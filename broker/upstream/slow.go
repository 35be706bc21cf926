package upstream

import (
	"errors"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// maxLag is how long the broker may take to answer a waiter that counts as ready.
	maxLag = 5 * time.Second
	// signOfLife is how often a waiter on a slow link says that it is still there.
	signOfLife = 2 * time.Second
)

var errGivenUp = errors.New("the broker has given the connection up, and sent its will")

// Lagging reports whether the link is so far behind that a request would wait long.
func (r *remote) Lagging() bool {
	s := r.online.Load()
	return s != nil && s.Lag() > maxLag || r.term != nil && r.term.isLagging()
}

// showLife repeats the status on a second connection for as long as a large message
// holds up the first. Requesters and a standby would else take the waiter for dead.
func (s *session) showLife() {
	tick := time.NewTicker(signOfLife)
	defer tick.Stop()
	var side *loopback.Conn
	for s.Err() == nil {
		select {
		case <-tick.C:
		case <-s.Context().Done():
		}
		slow := s.Err() == nil && s.Lag() > signOfLife && s.IsMoving()
		if side != nil && (!slow || side.Err() != nil) {
			side.Disconnect()
			side = nil
		}
		if slow && side == nil {
			side = s.watchForWill()
		}
		if slow && s.Err() == nil && s.announcer.online.Load() && s.term.confirm() == nil {
			side.Publish(s.prefix.StatusTopic(), 0, false, s.status(wire.Online))
		}
	}
	if side != nil {
		side.Close()
	}
}

// watchForWill returns a second connection, which has ended if it could not be made.
// It ends the session if the broker has, since that must not be called online.
func (s *session) watchForWill() *loopback.Conn {
	side := s.dialer.Side(s.Context())
	err := side.OpenSide(func(m mqttconn.Message) {
		p, _ := s.rivals.ReadStatus(m.Payload)
		if p.Status == wire.Offline && p.Instance == s.id && s.announcer.online.Load() {
			s.Fail(errGivenUp)
		}
	})
	if err == nil {
		err = side.Require(s.prefix.StatusTopic())
	}
	if err == nil {
		err = side.RoundTrip()
	}
	if err != nil {
		side.Close()
	}
	return side
}
