package bridge

// This file brings the far session to hold what receive says, and notices when it was lost.

import (
	"context"
	"errors"
	"slices"

	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/mqttconn"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// filtersAtOnce is the most that AWS takes in one packet. It hangs up on more.
const filtersAtOnce = 8

// A plan is the subscriptions of one connection.
type plan struct {
	saved.FarSession                  // as it is to be
	before           saved.FarSession // as it was left, if that is known and it is still there
	// renew are the filters that the session may hold with other options. They are left
	// first, because Mosquitto 2.0 would keep those, and then return what is sent.
	renew   []string
	refused []string
	noEcho  chan struct{} // closed once that cannot happen
}

func (p *plan) granted() []string { return without(p.Filters, p.refused) }

func (p *plan) fetchFilters() []string { return without(respelled(p.granted()...), p.Filters) }

func without(filters, others []string) []string {
	return slices.DeleteFunc(slices.Clone(filters), func(f string) bool { return slices.Contains(others, f) })
}

// farSession returns what is known of the session under today's URL and client id, or nil.
func (b *Bridge) farSession() *saved.FarSession {
	far := b.local.FarSession()
	if far == nil || far.URL != b.config.URL || far.ClientID != b.login.clientID {
		return nil
	}
	return far
}

func (b *Bridge) checkSessionPresent(l *link) {
	if !l.Terms().SessionPresent && b.farSession() != nil && len(b.config.Receive) > 0 {
		b.noteSessionLost()
	}
}

func (b *Bridge) noteSessionLost() {
	if b.sessionLost {
		return
	}
	b.sessionLost = true
	b.changeState(func(s *wire.Bridge) { s.SessionsLost++ })
	b.log.Error("the far broker has lost a bridge's session, and with it what was published there meanwhile")
}

// planSubscriptions comes before the first message is handled.
func (l *link) planSubscriptions() *plan {
	terms := l.Terms()
	p := &plan{noEcho: make(chan struct{})}
	p.FarSession = saved.FarSession{
		URL:      l.config.URL,
		ClientID: l.login.clientID,
		MQTT5:    l.mqtt5,
		Filters:  l.topics.subscriptions(l.mqtt5 && !terms.SubscriptionIDs),
	}
	l.checkSessionPresent(l)
	if !terms.SessionPresent {
		l.repeats.forgetEarlier()
		l.local.ForgetArrivals()
	}
	if far := l.farSession(); far != nil {
		open := *far
		open.Closed = false
		if terms.SessionPresent {
			p.before = open
		} else {
			open.InDoubt = nil
		}
		l.local.SetFarSession(&open)
	}
	p.FetchRefused = p.before.FetchRefused && slices.Equal(p.before.Filters, p.Filters)
	p.Labelled = terms.SubscriptionIDs && terms.Wildcards && !p.FetchRefused
	if terms.SessionPresent && terms.SubscriptionIDs {
		p.renew = p.Filters
		if p.before.MQTT5 && p.before.Labelled == p.Labelled {
			p.renew = without(p.Filters, p.before.Filters)
		}
	}
	if len(p.renew) == 0 {
		close(p.noEcho)
	}

	l.labels.ours = map[int]bool{}
	for _, f := range slices.Concat(p.Filters, p.before.Filters) {
		l.labels.ours[labelOf(f)] = true
	}
	l.labels.plain.Store(!p.Labelled)
	l.labels.mixed.Store(len(p.renew) > 0)
	return p
}

// subscribe returns once the far session holds the plan, and its backlog has come.
func (l *link) subscribe(active context.Context, p *plan) error {
	if len(p.Filters) == 0 {
		l.local.SetFarSession(nil)
		return nil
	}
	if err := l.checkMarkers(p); err != nil {
		return err
	}
	if err := l.hold(p); err != nil {
		return err
	}
	if !l.Terms().SessionPresent { // it can be lost from now on
		l.local.SetFarSession(new(p.FarSession))
	}
	l.reportLosses(p)
	if _, err := l.Changes.confirm(func() error { return l.drain(active) }); err != nil {
		return err
	}
	l.repeats.forgetEarlier()
	l.labels.mixed.Store(false)
	if len(p.renew) > 0 {
		close(p.noEcho)
	}
	stale := without(p.before.Filters, p.Filters)
	if p.before.Labelled {
		stale = without(append(stale, respelled(stale...)...), p.Filters)
	}
	if err := l.unsubscribe(stale); err != nil {
		return err
	}
	if p.Labelled {
		if err := l.fetchOrDropLabels(p); err != nil {
			return err
		}
	}
	l.local.SetFarSession(new(p.FarSession))
	return l.Sync(l.topics.unused())
}

// checkMarkers notices a lost session of which CONNACK says nothing, because an attempt
// that never got its answer has begun a new one. Only leaving a filter shows whether it
// was held, so there are two, and a cut at that moment leaves the other.
func (l *link) checkMarkers(p *plan) error {
	if len(p.before.Markers) == 0 || !l.mqtt5 {
		return nil
	}
	for _, marker := range p.before.Markers {
		answer := l.Unsubscribe(marker)
		if err := l.Await(answer); err != nil {
			return err
		}
		if !answer.WasNotHeld() {
			p.Markers = p.before.Markers
			l.ask(mqttconn.Subscription{NoReplay: true}, p.Markers)
			return nil
		}
	}
	l.noteSessionLost()
	return nil
}

// hold makes the lasting subscriptions.
func (l *link) hold(p *plan) (err error) {
	if p.Labelled { // so that nothing is missed while a filter is left
		l.ask(mqttconn.Subscription{QoS: 1, NoLocal: true, NoReplay: true}, without(respelled(p.renew...), p.Filters))
	}
	for some := range slices.Chunk(p.renew, filtersAtOnce) {
		l.Unsubscribe(some...)
	}
	if !p.Labelled {
		p.refused, err = l.refusedOf(l.ask(mqttconn.Subscription{QoS: 1, NoLocal: true}, p.Filters))
		return err
	}
	var answers []mqttconn.Pending
	for _, f := range p.Filters {
		live := mqttconn.Subscription{QoS: 1, ID: labelOf(f), NoLocal: true, RetainAsPublished: true, NoReplay: true}
		answers = append(answers, l.SubscribeWith(live, f))
	}
	p.refused, err = l.refusedOf(answers)
	return err
}

func (l *link) reportLosses(p *plan) {
	l.changeState(func(s *wire.Bridge) { s.RefusedSubscriptions = p.refused })
	for _, filter := range p.refused {
		l.log.Error("the far broker refused a bridge's subscription; nothing of it is received", "filter", filter)
	}
	if len(p.refused) > 0 {
		l.local.Missed(l.topics.broughtBy(p.refused), "the far broker refused its subscription")
	}
	if l.sessionLost {
		l.sessionLost = false
		l.local.Missed(l.topics.broughtBy(p.Filters), "the far broker lost its session")
	}
}

// fetch asks for the retained messages, and returns the filters that were refused.
func (l *link) fetch(p *plan) (refused []string, err error) {
	if !p.Labelled {
		return l.refusedOf(l.ask(mqttconn.Subscription{QoS: 1, NoLocal: true}, p.granted()))
	}
	return l.refusedOf(l.ask(mqttconn.Subscription{}, p.fetchFilters()))
}

// fetchOrDropLabels does without labels where the far broker grants only the filters
// as they are spelled. The state matters more than the retain flag of live messages.
func (l *link) fetchOrDropLabels(p *plan) error {
	refused, err := l.fetch(p)
	if err == nil && len(refused) == 0 {
		err = l.leaveMarkers(p)
	}
	const notAuthorized = 0x87
	refusal, hungUp := errors.AsType[mqttconn.Refusal](err)
	if len(refused) == 0 && (!hungUp || refusal.Code != notAuthorized) {
		return err
	}
	l.log.Warn("the far broker refused the filters with which a bridge fetches retained messages; "+
		"live messages will come without their retain flag", "filters", p.fetchFilters())
	p.FetchRefused = true
	l.local.SetFarSession(new(p.FarSession))
	if err != nil {
		return err
	}
	if err := l.unsubscribe(p.fetchFilters()); err != nil {
		return err
	}
	p.Labelled, p.renew = false, p.Filters
	l.labels.plain.Store(true)
	return l.hold(p)
}

// leaveMarkers gives a new session the subscriptions that checkMarkers looks for.
func (l *link) leaveMarkers(p *plan) error {
	granted := p.granted()
	if p.Markers != nil || len(granted) == 0 {
		return nil
	}
	markers := l.topics.markers(granted[0])
	refused, err := l.refusedOf(l.ask(mqttconn.Subscription{NoReplay: true}, markers))
	if err == nil && len(refused) == 0 {
		p.Markers = markers
	}
	return err
}

func (l *link) ask(s mqttconn.Subscription, filters []string) (answers []mqttconn.Pending) {
	for some := range slices.Chunk(filters, filtersAtOnce) {
		answers = append(answers, l.SubscribeWith(s, some...))
	}
	return answers
}

func (l *link) refusedOf(answers []mqttconn.Pending) (refused []string, err error) {
	for _, answer := range answers {
		if err := l.Await(answer); err != nil {
			return nil, err
		}
		refused = append(refused, answer.Refused()...)
	}
	return refused, nil
}

func (l *link) unsubscribe(filters []string) error {
	for some := range slices.Chunk(filters, filtersAtOnce) {
		if err := l.Await(l.Unsubscribe(some...)); err != nil {
			return err
		}
	}
	return nil
}
