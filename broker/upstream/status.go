package upstream

import (
	"encoding/json"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/standby"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// An announcer keeps what a session says on the status topic.
type announcer struct {
	renewals atomic.Int64 // of the instance

	online atomic.Bool // was the last thing said
	mu     sync.Mutex  // held while a retained status is sent
}

// instance is new for each session, and whenever requests may have been lost.
func (s *session) instance() string {
	if n := s.announcer.renewals.Load(); n > 0 {
		return s.id + "-" + strconv.FormatInt(n, 10)
	}
	return s.id
}

func (s *session) status(status string) []byte {
	payload, _ := json.Marshal(wire.Presence{
		Status:   status,
		Instance: s.instance(),
		Mode:     wire.Upstream,
		Revision: wire.Revision,
		Standby:  s.standsIn,
		Store:    s.rivals.FirstStore(),
	}) // strings cannot fail
	return payload
}

func (s *session) publishStatus(status string) mqttconn.Pending {
	return s.Conn.Publish(s.prefix.StatusTopic(), min(s.QoS, 1), true, s.status(status))
}

// announce changes the status, and waits for the broker to have it.
func (s *session) announce(status string) error {
	if err := s.term.confirm(); err != nil {
		return err
	}
	s.announcer.mu.Lock()
	s.announcer.online.Store(status == wire.Online)
	token := s.publishStatus(status)
	s.announcer.mu.Unlock()
	return s.Await(token)
}

// repeatOnline says online again, if that is the status.
func (s *session) repeatOnline() {
	if s.term.confirm() != nil {
		return
	}
	s.announcer.mu.Lock()
	defer s.announcer.mu.Unlock()
	if s.announcer.online.Load() {
		s.publishStatus(wire.Online)
	}
}

// renewInstance tells every requester that its request may be lost. That takes its
// turn among the replies, since a client heeds none that comes after it.
func (s *session) renewInstance() {
	s.announcer.renewals.Add(1)
	s.queue(letter{topic: s.prefix.StatusTopic()})
}

// hearStatus keeps the retained status true, whoever overwrites it: an earlier
// connection's late will, or a waiter that started at the same moment. Of two
// such waiters the same one gives way, whichever of them judges.
func (s *session) hearStatus(payload []byte) {
	p, rival := s.rivals.ReadStatus(payload)
	if rival {
		s.rivals.Note(p.Instance)
		s.log.Error("another waiter went online on this prefix; one of the two will stand by",
			"prefix", s.prefix, "instance", p.Instance)
	}
	if rival && s.rivals.GivesWay(s.id, p) {
		s.Fail(standby.ErrRival)
	} else if !strings.HasPrefix(p.Instance, s.id) {
		s.restate.Raise()
	}
}

// hearCall has the session answer a waiter that asks whether the prefix is free.
func (s *session) hearCall(caller []byte) {
	if s.standsIn && standby.IsClaim(caller) {
		s.claimed.Raise()
		return
	}
	if s.rivals.Note(string(caller)) {
		s.log.Warn("another waiter was started on this prefix, and stands by", "prefix", s.prefix)
	}
	s.called.Raise()
}
