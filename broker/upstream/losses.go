package upstream

import (
	"math"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// A loss shows only in what comes after it, so marks are sent among a burst's
// messages and after its end.
const (
	markEvery  = 128 // messages
	burstSize  = 16  // messages between two marks; Mosquitto has 20 in flight
	burstPause = 50 * time.Millisecond
)

// Messages at QoS 0 queue up only once the sockets are full. These hold at least
// so many bytes, over loopback and over a network.
const (
	localSockets  = 2 << 20
	remoteSockets = 64 << 10
)

// losses is how a session learns of the messages that a broker drops from a full queue
// without a word. On Mosquitto, above QoS 0, they leave a gap in the packet ids. Where they
// leave no trace, a backlog that could have filled the queue counts as a loss, and so
// does a mark that was dropped with them.
type losses struct {
	markedAt atomic.Int64 // how many messages had arrived at the latest mark
	trailing atomic.Bool  // a mark will follow the present burst

	// Only the handler of messages touches these.
	numbered  sighting // the latest message that had a packet id
	replayed  sighting // the latest retained one that a subscription brought
	lastID    uint16
	lastPlain int64 // the position of the latest at QoS 0
	lastMark  int64 // the position of the latest mark
	reusesIDs bool  // so its gaps mean nothing after all

	mu       sync.Mutex // held while the waiter is suspended or resumed
	serving  bool
	dropping bool // the waiter is suspended until a mark is back
	again    bool // more was lost since that began
}

type sighting struct {
	topic    string
	position int64
}

// noteArrival runs as each message comes off the network.
func (s *session) noteArrival(at mqttconn.Position) {
	switch unmarked := at.Messages - s.losses.markedAt.Load(); {
	case unmarked >= s.markInterval():
		s.markBacklog(at, func() {})
	case unmarked >= burstSize:
		s.markAfterBurst()
	}
}

// markInterval is markEvery, or less if that is much of the broker's queue.
func (s *session) markInterval() int64 {
	if queued := int64(s.upstream.MaxQueuedMessages); queued > 0 {
		return min(markEvery, max(burstSize, queued/4))
	}
	return markEvery
}

// markAfterBurst sends marks until nothing but the last of them has come.
func (s *session) markAfterBurst() {
	if s.losses.trailing.Swap(true) {
		return
	}
	time.AfterFunc(burstPause, func() {
		s.losses.trailing.Store(false)
		from := s.Arrived()
		s.markBacklog(from, func() {
			if s.Handled().Messages > from.Messages {
				s.markAfterBurst()
			}
		})
	})
}

// markBacklog is mark, and first judges what came between from and the mark:
// the broker had no more than that waiting.
func (s *session) markBacklog(from mqttconn.Position, then func()) {
	s.losses.markedAt.Store(from.Messages)
	s.Mark(func() {
		if s.backlogMayHideLoss(from) {
			s.lose("a backlog was as long as its queue", s.losses.replayed.position > from.Messages)
		}
		then()
	})
}

// backlogMayHideLoss judges what has been handled since from.
func (s *session) backlogMayHideLoss(from mqttconn.Position) bool {
	l, backlog := &s.losses, s.Handled().Since(from)
	untraced := !s.IDsShowDrops() && l.numbered.position > from.Messages && s.QoS > 0
	return untraced && s.couldFillQueue(backlog) || l.lastPlain > from.Messages && s.mayHaveOverflowed(backlog)
}

// couldFillQueue allows for the messages that are ahead of the mark that shows a backlog.
func (s *session) couldFillQueue(backlog mqttconn.Position) bool {
	queued := int64(s.upstream.MaxQueuedMessages)
	return s.MayDrop() && queued > 0 && backlog.Messages >= max(queued-s.markInterval(), queued/2)
}

// mayHaveOverflowed is couldFillQueue for a backlog at QoS 0.
func (s *session) mayHaveOverflowed(backlog mqttconn.Position) bool {
	sockets := int64(remoteSockets)
	if s.IsLocal() {
		sockets = localSockets
	}
	return s.couldFillQueue(backlog) && backlog.Bytes >= sockets
}

// checkForLoss looks at each message before anything else does.
func (s *session) checkForLoss(m mqttconn.Message) {
	if !s.MayDrop() {
		return
	}
	l, this := &s.losses, sighting{m.Topic, s.Handled().Messages + 1}
	if !s.IDsShowDrops() && s.FollowsLostMark(m) {
		s.lose("a loop-back message was dropped", l.replayed.position > l.lastMark)
	}
	if loopback.IsMark(m.Topic) {
		l.lastMark = this.position
	}
	switch {
	case m.QoS > 0 && !m.Duplicate:
		if s.CountsMatches && s.followsGap(m.ID) {
			s.lose("its packet ids have a gap", l.numbered.position > 0 && l.numbered == l.replayed)
		}
		l.numbered, l.lastID = this, m.ID
	case m.QoS == 0 && !loopback.IsMark(this.topic):
		l.lastPlain = this.position
	}
	if m.Retain {
		l.replayed = this
	}
}

func (s *session) followsGap(id uint16) bool {
	l := &s.losses
	skipped := (int(id) - int(l.lastID) - 1 + math.MaxUint16) % math.MaxUint16 // 1 follows 65535
	switch {
	case skipped == 0 || l.reusesIDs:
		return false
	case s.Echoes: // which another broker could share with Mosquitto
		l.reusesIDs = id == 1
		return !l.reusesIDs
	default: // the message before took an id for each subscription that it matched
		s.mu.Lock()
		defer s.mu.Unlock()
		return skipped >= s.trees.Matching(l.numbered.topic)
	}
}

// lose interrupts every wait, since nothing says whose messages or requests were
// dropped. The waiter stays suspended until the backlog has passed.
func (s *session) lose(sign string, inReplay bool) {
	if inReplay && !s.replayEndangeredWaits() {
		return
	}
	l := &s.losses
	l.mu.Lock()
	defer l.mu.Unlock()
	l.again = l.dropping
	if l.serving && !l.dropping {
		l.dropping = true
		s.stats.UpstreamGaps.Add(1)
		s.log.Error("the upstream broker has dropped messages, or may have; waits are interrupted, "+
			"and durable ones will report a gap. Lengthen its queue (max_queued_messages on Mosquitto), "+
			"and upstream.max_queued_messages with it", "sign", sign)
		s.Mark(s.resumeAfterLoss)
		s.renewInstance()
	}
	s.waiter.Suspend()
}

func (s *session) resumeAfterLoss() {
	l := &s.losses
	l.mu.Lock()
	defer l.mu.Unlock()
	l.dropping = false
	if l.again {
		s.renewInstance()
	}
	if l.serving {
		s.waiter.Resume()
	}
}

// replayEndangeredWaits deals with a tree whose retained messages, which the
// session does not need, overflowed the queue as it was joined. It keeps the tree,
// so that this does not happen for each wait, and reports whether any wait was
// armed early enough to have lost a live message among them.
func (s *session) replayEndangeredWaits() (endangered bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	joined := s.trees.LatestJoined(s.losses.replayed.topic)
	if joined == nil {
		return true
	}
	if s.trees.Pin(joined) {
		s.log.Warn("a tree has more retained messages than the upstream broker queues; "+
			"name it in upstream.subscribe, or raise Mosquitto's max_queued_messages", "filter", joined.Filter())
	}
	return s.trees.ServedBefore(joined)
}

// setServing resumes the waiter or suspends it. Only in between may a loss do so.
func (s *session) setServing(serving bool) {
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	s.losses.serving = serving
	if serving {
		s.waiter.Resume()
	} else {
		s.waiter.Suspend()
	}
}
