package upstream

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/attesa-mqtt/attesa/broker/upstream/internal/loopback"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/probe"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/retained"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/standby"
	"github.com/attesa-mqtt/attesa/broker/upstream/internal/subscriptions"
	"github.com/attesa-mqtt/attesa/internal/base/queue"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// heartbeat is how often the waiter checks that it can still hear.
	heartbeat = 15 * time.Second
	// stopTimeout is how long a waiter that stops gives the broker to take its replies.
	stopTimeout = 5 * time.Second
)

// A session is the waiter's time on one connection.
type session struct {
	*remote
	*loopback.Conn
	probe.Quirks
	dialer    loopback.Dialer
	id        string       // its first instance
	calls     string       // the topic on which a standby asks for it
	standsIn  bool         // for another waiter
	kept      *persistence // nil for a clean session
	workers   sync.WaitGroup
	announcer announcer
	losses    losses
	lookups   *retained.Lookups
	holders   map[string]int // under the remote's lock; see holdAll

	allJoined queue.Signal
	restate   queue.Signal // the status must be published again
	called    queue.Signal
	claimed   queue.Signal // the first waiter wants the prefix back

	orders     *queue.Queue[func()]           // to subscribe and unsubscribe; limits.max_subscriptions bounds them
	unanswered chan struct{}                  // a slot for each order that was sent
	pubacks    *queue.Queue[func()]           // wait for the broker
	acks       *queue.Queue[func()]           // wait for the disk
	heldBack   *queue.Queue[mqttconn.Message] // requests that wait for the stream of messages
	answersDue atomic.Int32                   // those of acks that have an answer to send
}

func (r *remote) newSession(d loopback.Dialer, quirks probe.Quirks) *session {
	s := &session{
		remote:     r,
		Quirks:     quirks,
		dialer:     d,
		id:         r.rivals.Name + "-" + loopback.NewName(),
		calls:      standby.CallTopic(r.prefix),
		holders:    map[string]int{},
		allJoined:  queue.NewSignal(),
		restate:    queue.NewSignal(),
		called:     queue.NewSignal(),
		claimed:    queue.NewSignal(),
		standsIn:   r.StandsIn(),
		orders:     queue.New[func()](queue.NoLimit),
		unanswered: make(chan struct{}, maxOrdersInFlight),
		pubacks:    queue.New[func()](maxInFlight),
		acks:       queue.New[func()](maxUnacknowledged),
		heldBack:   queue.New[mqttconn.Message](maxHeldBack),
	}
	o := d.Options()
	o.Will = &mqttconn.Message{Topic: r.prefix.StatusTopic(), Payload: s.status(wire.Offline), QoS: 1, Retain: true}
	o.OnArrival = s.noteArrival
	o.AckBursts = true
	if s.standsIn { // it may have been given the first one's id, and must leave that session alone
		o.ClientID += "-" + r.rivals.Name
	}
	if s.canPersist() {
		o.Persistent = true
		s.kept = &persistence{parted: make(chan struct{})}
	}
	s.Conn = loopback.New(context.Background(), o, loopback.Topic(r.prefix, s.id), r.upstream.QoS)
	s.lookups = retained.New(retained.Session{
		Main:              s.Conn,
		Mark:              s.mark,
		Dialer:            d,
		Quirks:            quirks,
		Log:               r.log,
		MayReceive:        r.mayReceive,
		MayHaveOverflowed: s.mayHaveOverflowed,
	})
	return s
}

// runSession runs a session until it fails or stop ends. It returns how long that
// was online, if at all.
func (r *remote) runSession(stop context.Context, url string) (online time.Duration, err error) {
	d := loopback.Dialer{URL: url, ClientID: r.clientID(), Upstream: r.upstream, Prefix: r.prefix, Limits: r.limits}
	quirks, err := r.prober.Probe(stop, d, r.rivals.Watch())
	if err != nil {
		return 0, err
	}
	if err := r.term.awaitReplay(stop); err != nil {
		return 0, err
	}
	s := r.newSession(d, quirks)
	defer s.end()

	hurry := context.AfterFunc(stop, func() { s.Fail(stop.Err()) })
	if err := s.begin(); !hurry() || err != nil {
		return 0, err
	}
	r.rivals.NoteServing()
	r.log.Info("online", "upstream", url, "prefix", r.prefix, "instance", s.id)
	if s.standsIn {
		r.log.Warn(wire.ErrStandby.Message, "prefix", r.prefix)
	}
	since := time.Now()
	err = s.keepOnline(stop)
	return max(1, time.Since(since)), err
}

// begin takes requests only once every stored wait's messages arrive, and says
// online only once a request would be heard.
func (s *session) begin() error {
	s.workers.Go(func() { runEach(s.Context(), s.pubacks) })
	s.workers.Go(func() { runEach(s.Context(), s.acks) })
	if err := s.startPersistent(); err != nil {
		return err
	}
	if err := s.Open(s.receive); err != nil {
		return err
	}
	s.workers.Go(s.write)
	s.workers.Go(s.lookups.Run)
	s.workers.Go(s.showLife)
	if s.kept != nil {
		s.workers.Go(s.markCalls)
	}
	if s.term != nil {
		if err := s.tryStream(); err != nil {
			return err
		}
		s.workers.Go(s.takeRequests)
	}

	s.mu.Lock()
	s.trees.Connect(s, s.LeavesPartly)
	joining := s.trees.IsJoining()
	s.mu.Unlock()
	if joining && !s.allJoined.Await(s.Context()) {
		return s.Err()
	}
	if s.isEarly() {
		if err := s.kept.backlog.Finish(); err != nil {
			return err
		}
	}
	s.goOnline()

	topics := []string{s.prefix.StatusTopic(), s.calls}
	for _, op := range wire.Ops {
		topics = append(topics, s.SpelledOut(s.prefix.RequestTopic(op, "#"))...)
	}
	if err := s.Require(topics...); err != nil {
		return err
	}
	if err := s.RoundTripOn(s.prefix.RequestTopic(wire.OpWait, loopback.MarkLevel)); err != nil {
		return err
	}
	return s.announce(wire.Online)
}

// goOnline resumes the stored waits, but for those that this broker would fail.
func (s *session) goOnline() {
	s.mu.Lock()
	s.online.Store(s)
	s.trees.EachNeed(func(n *subscriptions.Need) {
		if err := s.WouldMiss(n.Conditions); err != nil {
			s.refuse(n, err)
		}
	})
	s.mu.Unlock()
	s.setServing(true)
}

func (s *session) keepOnline(stop context.Context) error {
	beat := time.NewTicker(heartbeat)
	defer beat.Stop()
	for {
		select {
		case <-beat.C:
			s.markBacklog(s.Arrived(), func() {})
		case <-s.restate:
			s.repeatOnline()
		case <-s.called:
			s.Conn.Publish(standby.AnswerTopic(s.prefix), 0, false, s.status(wire.Online))
		case <-s.claimed:
			s.signOff()
			return standby.ErrHandedBack
		case <-s.Context().Done():
			return s.Err()
		case <-stop.Done():
			s.signOff()
			return nil
		}
	}
}

// signOff sends the last replies, and then says offline. If the broker is too
// slow for that, the will says it.
func (s *session) signOff() {
	s.setServing(false)
	if s.term.wasTaken() { // the status is another's by now
		s.Disconnect()
		return
	}
	defer time.AfterFunc(stopTimeout, func() { s.Fail(mqttconn.ErrUnanswered) }).Stop()
	for tick := time.Tick(time.Millisecond); s.hasUnsent() && s.Err() == nil; {
		<-tick
	}
	if s.kept != nil && s.hasNeeds() {
		if s.part() == nil {
			s.Disconnect()
		}
		return
	}
	// At QoS 0 only a round trip shows that the broker has read it all.
	if s.announce(wire.Offline) != nil || s.RoundTrip() != nil {
		return
	}
	s.Disconnect()
	if s.kept != nil {
		s.forgetSession()
	}
}

// hasUnsent reports whether replies, changes of subscriptions or a call's mark have yet to reach the broker.
func (s *session) hasUnsent() bool {
	if s.kept != nil && s.left().HeardAt != 0 {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.outbox.len() > 0 || s.kept != nil && (s.trees.IsJoining() || s.orders.Len() > 0)
}

// end leaves the remote as it was before the session.
func (s *session) end() {
	s.Close()
	s.workers.Wait()
	s.endPersistent()
	s.mu.Lock()
	s.online.Store(nil)
	s.trees.Connect(nil, false)
	s.mu.Unlock()
	s.waiter.Suspend()
	if topic, dropped := s.outbox.rewind(); dropped {
		s.stats.Drops[stats.Unreachable].Add(1)
		s.log.Warn("dropped a reply or copy on which the connection ended twice; "+
			"is limits.max_packet_size over the broker's limit?", "topic", topic)
	}
}
