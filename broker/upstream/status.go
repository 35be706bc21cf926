package upstream

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

var errRival = errors.New("another waiter serves this prefix; this one stands by until that one stops, unless you give it a waiter.prefix of its own")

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
	payload, _ := json.Marshal(wire.Presence{Status: status, Instance: s.instance(), Mode: wire.Upstream, Revision: wire.Revision}) // strings cannot fail
	return payload
}

func (s *session) publishStatus(status string) mqttconn.Pending {
	return s.conn.Publish(s.prefix.StatusTopic(), min(s.qos, 1), true, s.status(status))
}

// announce changes the status, and waits for the broker to have it.
func (s *session) announce(status string) error {
	s.announcer.mu.Lock()
	s.announcer.online.Store(status == wire.Online)
	token := s.publishStatus(status)
	s.announcer.mu.Unlock()
	return s.Await(token)
}

// repeatOnline says online again, if that is the status.
func (s *session) repeatOnline() {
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

// readStatus also reports whether the status is that of another process, online.
func (r *remote) readStatus(payload []byte) (p wire.Presence, rival bool) {
	_ = json.Unmarshal(payload, &p) // anything else is nobody's status
	return p, p.Status == wire.Online && wire.CheckLevel(p.Instance) == nil && !strings.HasPrefix(p.Instance, r.name)
}

// hearStatus keeps the retained status true, whoever overwrites it: an earlier
// connection's late will, or a waiter that started at the same moment. Of two
// such waiters the same one gives way, whichever of them judges.
func (s *session) hearStatus(payload []byte) {
	p, rival := s.readStatus(payload)
	if rival {
		s.meet(p.Instance)
		s.log.Error("another waiter went online on this prefix; one of the two will stand by", "prefix", s.prefix, "instance", p.Instance)
	}
	if rival && p.Instance < s.id {
		s.Fail(errRival)
	} else if !strings.HasPrefix(p.Instance, s.id) {
		s.restate.raise()
	}
}
