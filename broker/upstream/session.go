package upstream

import (
	"context"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

const (
	// heartbeat is how often the waiter checks that it can still hear.
	heartbeat = 15 * time.Second
	// farewell is how long a waiter that stops gives the broker to take its replies.
	farewell = 5 * time.Second
)

// A session is the waiter's time on one connection.
type session struct {
	*remote
	*conn
	quirks
	url       string
	id        string // its first instance
	calls     string // the topic on which a standby asks for it
	workers   sync.WaitGroup
	announcer announcer
	losses    losses

	orders    []func()       // under the remote's lock, like the next two
	holders   map[string]int // see holdAll
	lookups   lookups
	allJoined signal
	restate   signal // the status must be published again
	called    signal

	unanswered chan struct{} // a slot for each order
	pubacks    chan func()   // wait for the broker
	acks       chan func()   // wait for the disk
}

// runSession runs a session until it fails or stop ends. It returns how long that
// was online, if at all.
func (r *remote) runSession(stop context.Context, url string) (online time.Duration, err error) {
	q, err := r.probe(stop, url)
	if err != nil {
		return 0, err
	}
	s := &session{
		remote: r, quirks: q, url: url, id: r.name + "-" + newName(), calls: loopTopic(r.prefix, callLevel),
		holders: map[string]int{}, allJoined: newSignal(), restate: newSignal(), called: newSignal(),
		unanswered: make(chan struct{}, maxOrdersInFlight), pubacks: make(chan func(), maxInFlight), acks: make(chan func(), maxUnacknowledged),
	}
	s.lookups = lookups{session: s, wake: newSignal()}
	options := r.options(url, r.upstream.ClientID)
	options.Will = &mqttconn.Message{Topic: r.prefix.StatusTopic(), Payload: s.status(wire.Offline), QoS: 1, Retain: true}
	options.OnArrival = s.noteArrival
	options.AckBursts = true
	s.conn = r.newConn(context.Background(), s.id, r.upstream.QoS, options)
	defer s.end()

	hurry := context.AfterFunc(stop, func() { s.Fail(stop.Err()) })
	if err := s.begin(); !hurry() || err != nil {
		return 0, err
	}
	r.standby.Store(false)
	r.log.Info("online", "upstream", url, "prefix", r.prefix, "instance", s.id)
	since := time.Now()
	err = s.keepOnline(stop)
	return max(1, time.Since(since)), err
}

func (s *session) limits() *limits.Limits { return s.remote.limits() }

// begin takes requests only once every stored wait's messages arrive, and says
// online only once a request would be heard.
func (s *session) begin() error {
	for _, queue := range []chan func(){s.pubacks, s.acks} {
		s.workers.Go(func() { s.work(queue) })
	}
	if err := s.connect(s.receive); err != nil {
		return err
	}
	s.workers.Go(s.write)
	s.workers.Go(s.lookups.run)
	s.workers.Go(s.showLife)

	s.mu.Lock()
	s.trees.connect(s, s.leavesPartly)
	joining := s.trees.root.joiningBelow > 0
	s.mu.Unlock()
	if joining && !s.allJoined.await(s.Context()) {
		return s.Err()
	}
	s.goOnline()

	topics := []string{s.prefix.StatusTopic(), s.calls}
	for _, op := range wire.Ops {
		topics = append(topics, s.spelledOut(s.prefix.RequestTopic(op, "#"))...)
	}
	if err := s.subscribe(topics...); err != nil {
		return err
	}
	if err := s.roundTrip(s.prefix.RequestTopic(wire.OpWait, markLevel)); err != nil {
		return err
	}
	return s.announce(wire.Online)
}

// goOnline resumes the stored waits, but for those that this broker would fail.
func (s *session) goOnline() {
	s.mu.Lock()
	s.online.Store(s)
	s.trees.root.each(func(t *tree) {
		for n := range t.needs {
			if err := s.wouldMiss(n.conditions); err != nil {
				s.refuse(n, err)
			}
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
			s.conn.Publish(loopTopic(s.prefix, answerLevel), 0, false, s.status(wire.Online))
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
	defer time.AfterFunc(farewell, func() { s.Fail(mqttconn.ErrUnanswered) }).Stop()
	for tick := time.Tick(time.Millisecond); s.outbox.len() > 0 && s.Err() == nil; {
		<-tick
	}
	// At QoS 0 only a round trip shows that the broker has read it all.
	if s.announce(wire.Offline) == nil && s.roundTrip(s.markTopic()) == nil {
		s.Disconnect()
	}
}

// end leaves the remote as it was before the session.
func (s *session) end() {
	s.Close()
	s.workers.Wait()
	s.mu.Lock()
	s.online.Store(nil)
	s.trees.connect(nil, false)
	s.mu.Unlock()
	s.waiter.Suspend()
	if topic, dropped := s.outbox.rewind(); dropped {
		s.stats.Drops[stats.Unreachable].Add(1)
		s.log.Warn("dropped a reply or copy on which the connection ended twice; is limits.max_packet_size over the broker's limit?", "topic", topic)
	}
}
