package upstream

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

var errRival = errors.New("another waiter serves this prefix; this one stands by until that one stops, unless you give it a waiter.prefix of its own")

func (s *session) status(status string) []byte {
	payload, _ := json.Marshal(wire.Presence{Status: status, Instance: s.instance, Mode: wire.Upstream}) // strings cannot fail
	return payload
}

func (s *session) announce(status string) error {
	return s.await(s.startPublish(s.prefix.StatusTopic(), min(s.qos, 1), true, s.status(status)))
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
	if rival && p.Instance < s.instance {
		s.fail(errRival)
	} else if p.Instance != s.instance {
		s.restate.raise()
	}
}
