package broker

import (
	"time"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/outbox"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A sender is whoever publishes.
type sender struct {
	session.Key
	bridge  bool
	session *session.Session // nil over HTTP
	at      time.Time        // when its publish was read, if it was
}

// A destination is what a publish on some topic is: a message of a class, a
// request, or with neither, something to ignore.
type destination struct {
	class class.Class
	op    wire.Op
}

// destination checks a topic, and the sender's right to it.
func (s *server) destination(from *sender, topic string) (destination, packets.Code) {
	settings := s.Waiter.Settings()
	reserved := settings.Prefix.Reserves(topic)
	if reserved && from.bridge { // each site has its own waiter
		return destination{}, packets.CodeSuccess
	}
	if reserved {
		if op, named, ok := settings.Prefix.ParseRequestTopic(topic); ok &&
			(named == "" || named == from.User || settings.Access.Open()) {
			return destination{op: op}, packets.CodeSuccess
		}
	}
	err := settings.Limits.CheckTopic(topic)
	var c class.Class
	if err == nil {
		c, err = class.FromTopic(topic)
	}
	switch {
	case err != nil:
		return destination{}, session.Because(packets.ErrTopicNameInvalid, "%v", err)
	case reserved:
		return destination{}, session.Because(packets.ErrNotAuthorized, "%q is reserved; "+
			"this user's requests go to %s and the like", topic, settings.Prefix.RequestTopic(wire.OpWait, ""))
	case topic[0] == '$' && from.bridge && topic == session.StateTopic(from.ClientID):
		// it is sent unasked, so it is no fault
		if !settings.Access.Rights(from.User).For(from.ClientID).MayPublish(c) {
			return destination{}, packets.CodeSuccess
		}
	case topic[0] == '$' && (wire.Prefix("$SYS").Reserves(topic) || wire.Prefix("$share").Reserves(topic)):
		return destination{}, session.Because(packets.ErrNotAuthorized, "%q is reserved", topic)
	case from.User != session.BridgeUser && !settings.Access.Rights(from.User).For(from.ClientID).MayPublish(c):
		return destination{}, session.Because(packets.ErrNotAuthorized, "this user may not publish on %q", topic)
	}
	return destination{class: c}, packets.CodeSuccess
}

// publish does all that a publish or a will asks for. One that is refused has no effect.
func (s *server) publish(from *sender, p *session.Publish) (r link.Receipt) {
	to, refusal := s.destination(from, p.Topic)
	switch {
	case refusal != packets.CodeSuccess:
		s.hearRefusal(p.Topic)
		return link.Receipt{Refusal: s.refuse(refusal)}
	case to == destination{}:
		return r
	}
	m := route.Message{
		Class: to.class, Payload: wire.Payload{Shared: p.Payload}, Properties: p.Properties,
		QoS: p.QoS, Retain: p.Retain, StopWill: p.StopWill, Borrowed: p.Borrowed,
	}
	if p.Expiry > 0 {
		m.Expires = time.Now().Add(time.Duration(p.Expiry) * time.Second)
	}
	if failure := s.diskFailure(); failure != nil && !p.Will && s.needsDisk(from, to, &m) {
		s.hearRefusal(p.Topic)
		r.Refusal = overQuota(needsFailingDisk(failure))
		return r
	}

	d := s.pool.Dispatch()
	switch {
	case to.op != "":
		r = s.request(from.session, to.op, p)
	case m.Retain:
		return s.retainAcrossBridges(&d, from, p, m.Keep())
	default:
		r = s.offer(&d, from, &m, s.forWaits(&m, p))
	}
	commit(&d, from, p, &r)
	return r
}

// refuse applies on_denied_publish.
func (s *server) refuse(code packets.Code) *link.Refusal {
	refusal := session.Refuse(code)
	refusal.Drop = code.Code == packets.ErrNotAuthorized.Code && s.Config().DropDeniedPublish
	return refusal
}

func overQuota(why error) *link.Refusal {
	return &link.Refusal{Code: packets.ErrQuotaExceeded.Code, Reason: why.Error()}
}

// commit ends a publish's dispatch.
func commit(d *outbox.Dispatch, from *sender, p *session.Publish, r *link.Receipt) {
	if from.session != nil {
		from.session.Remember(r, p)
	}
	if p.Arrival != nil {
		from.session.NoteArrival(r, p.Arrival, d.HasStoredCopies())
	}
	d.Commit(r)
}

// needsDisk reports whether a failing disk must refuse a publish: one that is
// acknowledged as being in a stored queue, or a request that could lead to more
// than the store can hold back.
func (s *server) needsDisk(from *sender, to destination, m *route.Message) bool {
	if to.op != "" {
		return to.op == wire.OpWait && from.session.Outbox.Stored() && s.Store.Behind()
	}
	return m.QoS > 0 && s.wouldStore(from.session, m)
}

func (s *server) diskFailure() error {
	if s.Store == nil {
		return nil
	}
	return s.Store.Err()
}

func (s *server) request(from *session.Session, op wire.Op, p *session.Publish) link.Receipt {
	if p.StopWill && op != wire.OpPublish { // a stop must not touch durable waits
		return link.Receipt{}
	}
	request := link.Request{
		Op: op, Payload: p.Payload, ResponseTopic: p.ResponseTopic, Correlation: p.Correlation,
		QoS: p.QoS, ReasonCodes: p.ReasonCodes, Will: p.Will, StopWill: p.StopWill,
	}
	request.Persistent = from.Outbox.Stored()
	if p.ID != 0 {
		request.Remember = func(r *link.Receipt) { from.Remember(r, p) }
	}
	return s.Waiter.Handle(from.Requester, request)
}

// forWaits returns the message as the waiter takes it, without classes if it is not for waits.
func (s *server) forWaits(m *route.Message, p *session.Publish) wire.Message {
	if !s.Waiter.Settings().Prefix.IsMessage(m.Class.Topic()) {
		return wire.Message{}
	}
	p.Classes[0] = m.Class
	return wire.Message{
		Classes:     p.Classes[:],
		Payload:     m.Payload.Shared,
		Plain:       true,
		StopWill:    m.StopWill,
		ArmedBefore: p.ArmedBefore,
	}
}

// offer gives a message to the waits, and only then to the ordinary subscribers:
// one of those could otherwise read it, wait for the next, and be given the same.
func (s *server) offer(d *outbox.Dispatch, from *sender, m *route.Message, forWaits wire.Message) (r link.Receipt) {
	if forWaits.Classes != nil {
		s.hear(from, m)
		s.noteOrigin(from, m.Class)
		r = s.Waiter.Offer(forWaits)
	}
	s.subscribers(from.session, m.Class, func(to *session.Session, t route.Terms) {
		d.To(&to.Outbox, m, t.Envelope(m))
	})
	return r
}

// PublishPlain publishes for a user over HTTP.
func (s *server) PublishPlain(user, topic string, payload []byte, retain bool) (matched int, _ *wire.Error) {
	if !s.Waiter.Settings().Prefix.IsMessage(topic) {
		return 0, wire.Errorf(wire.BadRequest, `%.200q: topics under "$" and %q are reserved`,
			topic, string(s.Waiter.Settings().Prefix))
	}
	r := s.publish(&sender{Key: session.Key{User: user}},
		&session.Publish{Topic: topic, Payload: payload, QoS: 1, Retain: retain})
	s.Flush()
	if r.Refusal != nil {
		s.Stats.Remember(stats.Publish, session.Key{User: user}.Party(), r.Refusal.Reason)
	}
	switch session.CodeOf(r.Refusal).Code {
	case packets.CodeSuccess.Code:
	case packets.ErrNotAuthorized.Code:
		return 0, wire.Errorf(wire.NotAuthorized, "%s", r.Refusal.Reason)
	case packets.ErrTopicNameInvalid.Code:
		return 0, wire.Errorf(wire.BadRequest, "%s", r.Refusal.Reason)
	default:
		return 0, wire.Errorf(wire.Limit, "%s", r.Refusal.Reason)
	}
	r.Pace(session.Key{User: user}, true)
	if err := r.Wait(); err != nil {
		return r.Matched, wire.Errorf(link.Unconfirmed,
			"it took effect, but data_dir cannot be written (%v), so a crash could undo that", err)
	}
	return r.Matched, nil
}
