package broker

import (
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/index"
	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A subAck is what a SUBSCRIBE or UNSUBSCRIBE leaves for its acknowledgement.
type subAck struct {
	codes  []byte
	replay []*subscription // are owed the retained messages after it
}

// The values of Retain Handling that ask for retained messages.
const (
	replayAlways = iota
	replayIfNew
)

func (c *conn) subscribe(filters packets.Subscriptions) {
	s, session := c.server, c.session
	c.subAck = subAck{}
	for i := range filters {
		asked := &filters[i]
		old := session.subscribed[asked.Filter]
		sub, refusal := s.admitSubscription(session, asked, old == nil)
		if sub == nil {
			if c.refused(stats.Subscription, refusal); !c.v5 {
				refusal = packets.ErrUnspecifiedError
			}
			c.subAck.codes = append(c.subAck.codes, refusal.Code)
			continue
		}
		if session.subscribed == nil {
			session.subscribed = map[string]*subscription{}
		}
		session.subscribed[strings.Clone(asked.Filter)] = sub
		if s.subscriptions.replace(old, sub); sub.hearsReplies {
			s.waiter.AudienceChanged(sub.filter.TopicFilter())
		}
		c.subAck.codes = append(c.subAck.codes, sub.qos)
		if sub.group == "" && (asked.RetainHandling == replayAlways || asked.RetainHandling == replayIfNew && old == nil) {
			c.subAck.replay = append(c.subAck.replay, sub)
		}
	}
}

func (s *server) admitSubscription(session *session, asked *packets.Subscription, isNew bool) (*subscription, packets.Code) {
	settings := s.waiter.Settings()
	if err := settings.Limits.CheckTopic(asked.Filter); err != nil {
		return nil, because(packets.ErrTopicFilterInvalid, "%v", err)
	}
	sub, topics := &subscription{session: session, noLocal: asked.NoLocal, terms: termsOf(asked)}, asked.Filter
	if shared, ok := strings.CutPrefix(topics, "$share/"); ok {
		sub.group, topics, _ = strings.Cut(strings.Clone(shared), "/")
		if sub.group == "" || strings.ContainsAny(sub.group, "+#") || asked.NoLocal {
			return nil, because(packets.ErrTopicFilterInvalid, "%q: a shared subscription is $share/GROUP/FILTER, without No Local", asked.Filter)
		}
	}
	var err error
	switch sub.filter, err = class.FromTopicFilter(topics); {
	case err != nil:
		return nil, because(packets.ErrTopicFilterInvalid, "%v", err)
	case !settings.Access.Rights(session.user).MayListen(sub.filter):
		return nil, because(packets.ErrNotAuthorized, "this user may receive nothing that %q matches", topics)
	case isNew && len(session.subscribed) >= settings.Limits.MaxSubscriptionsPerClient:
		return nil, because(packets.ErrQuotaExceeded, "this client already has limits.max_subscriptions_per_client (%d)", len(session.subscribed))
	case isNew && s.subscriptions.count.Load() >= int64(settings.Limits.MaxSubscriptions):
		return nil, because(packets.ErrQuotaExceeded, "the broker already has limits.max_subscriptions (%d)", settings.Limits.MaxSubscriptions)
	case isNew && index.HasLevels(sub.filter) && s.subscriptions.levels() >= settings.Limits.MaxSubscriptions:
		return nil, because(packets.ErrQuotaExceeded, `filters with a "+" already have limits.max_subscriptions (%d) levels`, settings.Limits.MaxSubscriptions)
	}
	_, sub.hearsReplies = settings.Prefix.ReplyOwner(topics)
	return sub, packets.CodeSuccess
}

func (c *conn) unsubscribe(filters packets.Subscriptions) {
	c.subAck = subAck{}
	for i := range filters {
		sub := c.session.subscribed[filters[i].Filter]
		if sub == nil {
			c.subAck.codes = append(c.subAck.codes, packets.CodeNoSubscriptionExisted.Code)
			continue
		}
		delete(c.session.subscribed, filters[i].Filter)
		if c.server.subscriptions.remove(sub); sub.hearsReplies {
			c.server.waiter.AudienceChanged(sub.filter.TopicFilter())
		}
		c.subAck.codes = append(c.subAck.codes, packets.CodeSuccess.Code)
	}
}

func (c *conn) replayRetained() {
	for _, sub := range c.subAck.replay {
		if c.kicked.Load() == nil {
			c.server.replay(sub)
		}
	}
	c.subAck = subAck{}
}
