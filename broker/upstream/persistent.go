package upstream

// This file has Mosquitto keep the waiter's messages while it is away, and takes them
// at its return. Package backlog has how each is read once.

import (
	"context"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/backlog"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// persistence is the state of a session that the broker keeps.
type persistence struct {
	backlog *backlog.Reader // nil unless the session began with one
	parting atomic.Bool     // its offline is on the way
	parted  chan struct{}   // closed once that is back; all that follows is the next session's
}

// canPersist reports whether there is anything to keep messages for, and a broker that keeps them in order.
func (s *session) canPersist() bool {
	return s.CountsMatches && s.upstream.QoS > 0 && s.service.Store != nil && s.term == nil && !s.standsIn
}

// startPersistent offers the stored waits what the broker has kept, and then has it
// forget the earlier session, whose subscriptions and requests are of no use.
func (s *session) startPersistent() error {
	left := s.left()
	if s.kept == nil {
		if left.Session != "" { // its messages are about to be heard live
			s.noteLeft(departure{})
		}
		return nil
	}
	if left.Session != "" && s.hasNeeds() {
		reader, err := backlog.Read(s.Context(), s.backlogAfter(left))
		if errors.Is(err, backlog.ErrIncomplete) {
			s.log.Warn("could not read all that the upstream broker has kept for the waiter", "reason", err)
			s.noteLeft(departure{})
		} else if err != nil {
			return err
		}
		s.kept.backlog = reader
	}
	if err := backlog.Forget(s.Context(), s.dialer); err != nil {
		return err
	}
	s.noteLeft(departure{Session: s.id})
	return nil
}

func (s *session) backlogAfter(left departure) backlog.Plan {
	s.mu.Lock()
	needed := slices.DeleteFunc(s.trees.Needed(), s.Refuses)
	s.mu.Unlock()
	var filters []string
	for _, filter := range needed {
		filters = append(filters, s.SpelledOut(filter)...)
	}
	return backlog.Plan{
		Dialer:    s.dialer,
		Main:      s.Conn,
		Filters:   filters,
		MayRepeat: s.Echoes && !left.SignedOff,
		IsStart:   func(m mqttconn.Message) bool { return s.isOffline(m, left.Session) },
		Started:   func() { s.noteLeft(departure{}) },
		Offer:     func(m mqttconn.Message) { s.offerLate(m, left.HeardAt) },
		Missed:    s.waiter.Suspend,
	}
}

// isOffline reports whether m is a session's will, or its own last word.
func (s *session) isOffline(m mqttconn.Message, session string) bool {
	if m.Topic != s.prefix.StatusTopic() || m.Retain {
		return false
	}
	p, _ := s.rivals.ReadStatus(m.Payload)
	return p.Status == wire.Offline && strings.HasPrefix(p.Instance, session)
}

// offerLate leaves out requests: their senders have been told offline, and have given up or asked again.
func (s *session) offerLate(m mqttconn.Message, armedBefore time.Duration) {
	late, ok := s.messageOf(m.Topic, m.Payload)
	if !ok || !s.prefix.IsMessage(m.Topic) {
		return
	}
	if m.Skipped {
		s.noteOversize(m.Topic)
		s.waiter.Suspend() // for the gap
		return
	}
	late.ArmedBefore = armedBefore
	receipt := s.waiter.Offer(late)
	receipt.Commit()
	if s.service.Store.Behind() {
		_ = receipt.Complete() // the store reports a failure, and tries again
	}
}

func (s *session) hasNeeds() (found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.trees.EachNeed(func(*subscriptions.Need) { found = true })
	return found
}

// isEarly reports whether a message of the main connection is one that the backlog has too.
func (s *session) isEarly() bool { return s.kept != nil && s.kept.backlog.IsReading() }

// leavesUnread reports whether m stays with the broker, unacknowledged, for the next session.
func (s *session) leavesUnread(m mqttconn.Message) bool {
	if s.kept == nil || !s.kept.parting.Load() {
		return false
	}
	if !s.hasParted() && s.isOffline(m, s.id) {
		close(s.kept.parted)
	}
	return s.hasParted()
}

func (s *session) hasParted() bool { return queue.IsClosed(s.kept.parted) }

// part says offline, and leaves that and all later messages to the next session.
func (s *session) part() error {
	s.StopAckingBursts()
	s.kept.parting.Store(true)
	if err := s.announce(wire.Offline); err != nil {
		return err
	}
	return s.Until(s.kept.parted, mqttconn.ErrUnanswered)
}

// forgetSession spares the broker a queue that no wait would read.
func (s *session) forgetSession() {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = backlog.Forget(ctx, s.dialer) // or else the next start does it
}

// endPersistent follows the end of the main connection.
func (s *session) endPersistent() {
	if s.kept == nil {
		return
	}
	s.kept.backlog.Close()
	s.noteEnded(s.id, s.hasParted())
}
