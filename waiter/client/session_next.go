package client

import (
	"context"

	"github.com/eclipse/paho.mqtt.golang/packets"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Next returns the oldest match that has not been acknowledged. If ctx ends
// first it returns the cause, and the session goes on.
//
// Any other error is final for this Session. [ErrInterrupted] says that the
// connection was lost or taken over, or that matches may be missing at this
// point; open the session again to go on. After [ErrTimeout], [ErrCancelled] or
// a [*RejectedError], the session is over.
func (s *Session) Next(ctx context.Context) (Reply, error) {
	for s.current == nil && s.outcome == nil && s.failure == nil {
		p, err := s.conn.next(ctx)
		if err != nil {
			return Reply{}, err
		}
		s.failure = s.receive(context.WithoutCancel(ctx), p) // it is brief, and cannot be taken up again
	}
	switch {
	case s.failure != nil:
		return Reply{}, s.failure
	case s.current != nil:
		return decodeReply(s.current.Payload)
	}
	return decodeReply(s.outcome)
}

// Ack says that the match which Next returned has been dealt with. If the
// process or the connection ends before that, the next reader gets it again.
func (s *Session) Ack() error {
	p := s.current
	if p == nil {
		return nil
	}
	s.current = nil
	return s.conn.acknowledge(p)
}

// receive takes the next of the session's replies. Among them are the answers
// to every earlier reader's request.
func (s *Session) receive(ctx context.Context, p *packets.PublishPacket) error {
	if member(p.Payload, "id").Content() != s.name {
		return s.conn.acknowledge(p)
	}
	switch statusOf(p.Payload) {
	case wire.Matched:
		return s.receiveMatch(p)
	case wire.Armed:
		return s.receiveArmed(p)
	case wire.Interrupted: // the gap is reported where it ends, at the new follow's armed
		if _, err := s.arm(ctx); err != nil {
			return err
		}
	case wire.Rejected: // it ended the follow, or only refused some reader's request
		if a, err := s.arm(ctx); isRejection(err) || err == nil && !a.resumed {
			return s.conclude(ctx, p.Payload)
		} else if err != nil {
			return err
		}
	case wire.Timeout, wire.Cancelled:
		return s.conclude(ctx, p.Payload)
	}
	return s.conn.acknowledge(p)
}

func (s *Session) receiveMatch(p *packets.PublishPacket) error {
	switch seq := seqOf(p.Payload); {
	case seq <= s.seq: // QoS 1 may deliver twice
		return s.conn.acknowledge(p)
	case s.seq > 0 && seq > s.seq+1:
		return interrupted("the broker dropped match %d", s.seq+1)
	default:
		s.seq, s.current = seq, p
		return nil
	}
}

func (s *Session) receiveArmed(p *packets.PublishPacket) error {
	if err := s.conn.acknowledge(p); err != nil || readArmed(p.Payload).resumed {
		return err
	}
	return interrupted("matches may be missing here, as after a restart of the service or a full queue; " +
		"the session goes on from now")
}

// conclude deletes the session, and with it any follow that opening it has armed anew.
func (s *Session) conclude(ctx context.Context, outcome []byte) error {
	s.outcome = outcome
	s.Close()
	_ = s.client.forgetSession(ctx, s.name) // at worst the next reader gets the outcome again
	return nil
}
