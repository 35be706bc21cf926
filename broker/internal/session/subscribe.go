package session

import (
	"bytes"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/codec"
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/class/index"
)

// The values of Retain Handling that ask for retained messages.
const (
	replayAlways = iota
	replayIfNew
)

func (c *Connection) subscribe(pk *packets.Packet) (slow func()) {
	s := c.session
	codes := make([]byte, 0, len(pk.Filters))
	var changes []subscribing
	var commit *store.Commit
	for i := range pk.Filters {
		asked := &pk.Filters[i]
		options := saved.Subscription{
			QoS: asked.Qos, Identifier: asked.Identifier,
			NoLocal: asked.NoLocal || c.foreignBridge, RetainAsPublished: asked.RetainAsPublished || c.foreignBridge,
		}
		isNew := !s.subscribed.has(asked.Filter)
		sub, refusal := s.admitSubscription(asked.Filter, options, isNew)
		if refusal != packets.CodeSuccess {
			c.refused(stats.Subscription, refusal)
			codes = append(codes, refusal.Code)
			continue
		}
		old := s.addSubscription(asked.Filter, sub)
		change := subscribing{sub: sub, place: len(codes), isNew: isNew}
		change.replay = sub.Group == "" &&
			(asked.RetainHandling == replayAlways || asked.RetainHandling == replayIfNew && isNew)
		if s.Outbox.Stored() && (isNew || !sameOptions(old, sub)) {
			change.stored = strings.Clone(asked.Filter)
			commit = s.saveSubscription(asked.Filter, options, sub)
		}
		changes = append(changes, change)
		codes = append(codes, sub.QoS)
	}
	if commit == nil {
		return c.confirmSubscriptions(pk.PacketID, codes, changes, nil)
	}
	id := pk.PacketID
	return func() {
		if slow := c.confirmSubscriptions(id, codes, changes, commit.Wait()); slow != nil {
			slow()
		}
	}
}

// subscribing is one filter of a SUBSCRIBE, from when it takes effect until it is confirmed.
type subscribing struct {
	sub           *Subscription
	stored        string // its filter, if it has been given to the store
	place         int    // among the SUBACK's codes
	isNew, replay bool
}

func sameOptions(a, b *Subscription) bool {
	return a.QoS == b.QoS && a.NoLocal == b.NoLocal && a.RetainAsPublished == b.RetainAsPublished &&
		bytes.Equal(a.SubscriptionIDs, b.SubscriptionIDs)
}

func (s *Session) saveSubscription(filter string, options saved.Subscription, sub *Subscription) *store.Commit {
	options.Group = sub.GroupNumber
	return s.change(func(b *store.Batch) { s.id.SetSubscription(b, filter, &options) })
}

// confirmSubscriptions sends the SUBACK, and then the retained messages. If the disk
// has failed it refuses what a crash would undo, and takes the new ones out again.
func (c *Connection) confirmSubscriptions(id uint16, codes []byte, changes []subscribing, failure error) (slow func()) {
	s := c.session
	var owed []*Subscription
	for _, change := range changes {
		if failure == nil || change.stored == "" {
			if change.replay {
				owed = append(owed, change.sub)
			}
			continue
		}
		refusal := Because(packets.ErrUnspecifiedError, "data_dir cannot be written (%v)", failure)
		c.refused(stats.Subscription, refusal)
		codes[change.place] = refusal.Code
		if change.isNew && s.removeSubscription(change.stored) {
			s.change(func(b *store.Batch) { s.id.SetSubscription(b, change.stored, nil) })
		}
	}
	c.answerFilters(packets.Suback, id, codes)
	return c.replayRetained(owed)
}

func (c *Connection) unsubscribe(pk *packets.Packet) (slow func()) {
	s := c.session
	codes := make([]byte, len(pk.Filters))
	var commit *store.Commit
	for i := range pk.Filters {
		filter := pk.Filters[i].Filter
		if !s.removeSubscription(filter) {
			codes[i] = packets.CodeNoSubscriptionExisted.Code
			continue
		}
		commit = s.change(func(b *store.Batch) { s.id.SetSubscription(b, filter, nil) })
	}
	id := pk.PacketID
	if commit == nil {
		c.answerFilters(packets.Unsuback, id, codes)
		return nil
	}
	return func() {
		_ = commit.Wait() // the change holds, and the store writes it when it can
		c.answerFilters(packets.Unsuback, id, codes)
	}
}

func (c *Connection) answerFilters(kind byte, id uint16, codes []byte) {
	c.output.Write(func(out []byte) []byte { return c.output.Peer.AppendSubAck(out, kind, id, codes) })
}

func (c *Connection) replayRetained(owed []*Subscription) (slow func()) {
	if len(owed) == 1 {
		return c.registry.host.Replay(owed[0])
	}
	if len(owed) == 0 {
		return nil
	}
	return func() {
		for _, sub := range owed {
			if slow := c.registry.host.Replay(sub); slow != nil {
				slow()
			}
		}
	}
}

func (s *Session) admitSubscription(
	filter string, options saved.Subscription, isNew bool,
) (*Subscription, packets.Code) {
	r, l := s.registry, s.registry.pool.Limits()
	if err := l.CheckTopic(filter); err != nil {
		return nil, Because(packets.ErrTopicFilterInvalid, "%v", err)
	}
	sub, refusal := s.parseSubscription(filter, options)
	switch {
	case refusal != packets.CodeSuccess:
	case !r.host.MayListen(s.Key, sub.Filter):
		refusal = Because(packets.ErrNotAuthorized, "this user may receive nothing that %q matches",
			sub.Filter.TopicFilter())
	case !isNew:
	case len(s.subscribed) >= l.MaxSubscriptionsPerClient:
		refusal = Because(packets.ErrQuotaExceeded, "this client already has limits.max_subscriptions_per_client (%d)",
			len(s.subscribed))
	case r.pool.Stats.Subscriptions.Load() >= int64(l.MaxSubscriptions):
		refusal = Because(packets.ErrQuotaExceeded, "the broker already has limits.max_subscriptions (%d)",
			l.MaxSubscriptions)
	case !s.hasRoomForFilter(filter):
		refusal = r.noRoomFor("a filter this long")
	case index.HasLevels(sub.Filter) && r.Subscriptions.Levels() >= l.MaxSubscriptions:
		refusal = Because(packets.ErrQuotaExceeded,
			`filters with a "+" already have limits.max_subscriptions (%d) levels`, l.MaxSubscriptions)
	}
	return sub, refusal
}

func (s *Session) parseSubscription(filter string, options saved.Subscription) (*Subscription, packets.Code) {
	sub := &Subscription{Subscriber: s, NoLocal: options.NoLocal, Terms: route.Terms{
		QoS: options.QoS, RetainAsPublished: options.RetainAsPublished, Exact: !strings.ContainsAny(filter, "+#"),
	}}
	sub.GroupNumber = options.Group
	if options.Identifier > 0 {
		sub.SubscriptionIDs = codec.AppendSubscriptionID(nil, options.Identifier)
	}
	topics := filter
	if shared, ok := strings.CutPrefix(filter, "$share/"); ok {
		sub.Group, topics, _ = strings.Cut(strings.Clone(shared), "/")
		if sub.Group == "" || strings.ContainsAny(sub.Group, "+#") {
			return nil, Because(packets.ErrTopicFilterInvalid, "%q: a shared subscription is $share/GROUP/FILTER",
				filter)
		}
	}
	var err error
	sub.Filter, err = class.FromTopicFilter(topics)
	if err != nil {
		return nil, Because(packets.ErrTopicFilterInvalid, "%v", err)
	}
	return sub, packets.CodeSuccess
}

// addSubscription returns the one that sub replaces, or nil. A shared one with No Local,
// which only another broker has, takes its turns but none of its group's queue.
func (s *Session) addSubscription(filter string, sub *Subscription) *Subscription {
	r := s.registry
	s.mu.Lock()
	old := s.subscribed.put(filter, sub)
	s.mu.Unlock()
	if sub.Group != "" && !sub.NoLocal {
		r.pool.Join(filter, &s.Outbox, &sub.Terms)
	} else if old != nil {
		r.pool.Leave(old.GroupNumber, &s.Outbox)
	}
	r.Subscriptions.Add(sub, old)
	if old == nil {
		r.setCharge(&s.filterCharge, s.filterCharge.size+filterSize(filter))
		s.subscriptions.Add(1)
		r.pool.Stats.Subscriptions.Add(1)
		r.host.Subscribed(sub, true)
	}
	return old
}

func (s *Session) removeSubscription(filter string) bool {
	r := s.registry
	s.mu.Lock()
	sub := s.subscribed.take(filter)
	s.mu.Unlock()
	if sub == nil {
		return false
	}
	r.Subscriptions.Remove(sub)
	r.pool.Leave(sub.GroupNumber, &s.Outbox)
	r.setCharge(&s.filterCharge, s.filterCharge.size-filterSize(filter))
	s.subscriptions.Add(-1)
	r.pool.Stats.Subscriptions.Add(-1)
	r.host.Subscribed(sub, false)
	return true
}
