package broker

import (
	"slices"
	"strings"

	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/broker/internal/session"
	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A host answers the sessions.
type host struct{ *server }

func (h host) Publish(from *session.Session, p *session.Publish) link.Receipt {
	return h.publish(&sender{from.Key, from.IsBridge(), from, p.At}, p)
}

func (h host) CheckWill(k session.Key, bridge bool, topic string) *link.Refusal {
	_, refusal := h.destination(&sender{Key: k, bridge: bridge}, topic)
	if refusal == packets.CodeSuccess {
		return nil
	}
	return h.refuse(refusal)
}

func (h host) IgnoresStopWill(topic string) bool {
	op, _, isRequest := h.Waiter.Settings().Prefix.ParseRequestTopic(topic)
	return isRequest && op != wire.OpPublish
}

func (h host) Admits(k session.Key) bool {
	if k.User == session.BridgeUser {
		return slices.ContainsFunc(h.Config().Bridges, func(b config.Bridge) bool { return b.Name == k.ClientID })
	}
	return h.policy().Admits(k.User)
}

func (h host) MayListen(k session.Key, f class.Filter) bool {
	return h.policy().Rights(k.User).For(k.ClientID).MayListen(f)
}

func (h host) Subscribed(sub *session.Subscription, added bool) {
	topics := sub.Filter.TopicFilter()
	if strings.HasPrefix(topics, "$SYS/") {
		h.watchFigures(added)
	}
	h.audienceChanged(topics)
}

func (h host) audienceChanged(topics string) {
	if _, replies := h.Waiter.Settings().Prefix.ReplyOwner(topics); replies {
		h.Waiter.AudienceChanged(topics)
	}
}

func (h host) NewRequester(k session.Key, ledger link.Ledger) link.Requester {
	c := h.Waiter.NewClient(k.User, k.ClientID)
	if ledger != nil {
		h.Waiter.KeepLedger(c, ledger)
	}
	return c
}

func (h host) Moved(s *session.Session, p link.Presence, subscriptions []*session.Subscription) {
	h.Waiter.SetPresence(s.Requester, p)
	for _, sub := range subscriptions {
		if p == link.Gone {
			h.Subscribed(sub, false)
		} else {
			h.audienceChanged(sub.Filter.TopicFilter())
		}
	}
}

func (h host) SendOwed(to link.Address, reply *wire.Reply, r *link.Receipt) {
	h.sendReply(to, reply, r, nil)
}
