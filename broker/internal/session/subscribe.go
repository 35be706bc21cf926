package session

import (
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
	var (
		owed   []*Subscription // their retained messages
		commit *store.Commit
	)
	for i := range pk.Filters {
		asked := &pk.Filters[i]
		options := saved.Subscription{
			QoS: asked.Qos, Identifier: asked.Identifier,
			NoLocal: asked.NoLocal || s.IsBridge(), RetainAsPublished: asked.RetainAsPublished || s.IsBridge(),
		}
		isNew := !s.subscribed.has(asked.Filter)
		sub, refusal := s.admitSubscription(asked.Filter, options, isNew)
		if refusal != packets.CodeSuccess {
			c.registry.Refused(stats.Subscription, refusal, c.Describe())
			codes = append(codes, refusal.Code)
			continue
		}
		s.addSubscription(asked.Filter, sub)
		commit = s.change(func(b *store.Batch) { s.id.SetSubscription(b, asked.Filter, &options) })
		codes = append(codes, sub.QoS)
		if sub.Group == "" && (asked.RetainHandling == replayAlways || asked.RetainHandling == replayIfNew && isNew) {
			owed = append(owed, sub)
		}
	}
	return c.answerFilters(packets.Suback, pk.PacketID, codes, commit, owed)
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
	return c.answerFilters(packets.Unsuback, pk.PacketID, codes, commit, nil)
}

// answerFilters sends a SUBACK or UNSUBACK once the commit has been tried, and
// then the retained messages that are owed.
func (c *Connection) answerFilters(
	kind byte, id uint16, codes []byte, commit *store.Commit, owed []*Subscription,
) (slow func()) {
	if commit == nil {
		c.output.Write(func(out []byte) []byte { return c.output.Peer.AppendSubAck(out, kind, id, codes) })
		return c.replayRetained(owed)
	}
	return func() {
		_ = commit.Wait() // the change holds, and the store writes it when it can
		if slow := c.answerFilters(kind, id, codes, nil, owed); slow != nil {
			slow()
		}
	}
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

func (s *Session) addSubscription(filter string, sub *Subscription) {
	r, old := s.registry, s.subscribed.put(filter, sub)
	r.Subscriptions.Add(sub, old)
	if old == nil {
		s.subscriptions.Add(1)
		r.pool.Stats.Subscriptions.Add(1)
		r.host.Subscribed(sub, true)
	}
}

func (s *Session) removeSubscription(filter string) bool {
	r, sub := s.registry, s.subscribed.take(filter)
	if sub == nil {
		return false
	}
	r.Subscriptions.Remove(sub)
	s.subscriptions.Add(-1)
	r.pool.Stats.Subscriptions.Add(-1)
	r.host.Subscribed(sub, false)
	return true
}
