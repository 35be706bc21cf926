package mochihook

// A wait lasts while its requester's session does, or one that subscribes to
// exactly its reply topic. This file follows both.

import (
	"strings"
	"sync"

	mqtt "github.com/mochi-mqtt/server/v2"
	"github.com/mochi-mqtt/server/v2/packets"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// requesters are the sessions that have sent a request, by client id.
type requesters struct {
	mu   sync.Mutex // held while the waiter is told, so that it hears in order
	byID map[string]requester
}

type requester struct {
	link.Requester
	connection *mqtt.Client // the latest
}

// readers are the subscriptions to single reply topics, by topic.
type readers struct {
	mu      sync.RWMutex // the waiter takes it under its own lock
	byTopic map[string]map[subscription]struct{}
}

type subscription struct{ clientID, filter string }

func (h *host) requesterOf(cl *mqtt.Client) link.Requester {
	rs := &h.requesters
	rs.mu.Lock()
	defer rs.mu.Unlock()
	r, known := rs.byID[cl.ID]
	if !known {
		r = requester{h.service.Waiter.NewClient("", cl.ID), cl}
		rs.byID[cl.ID] = r
	}
	return r.Requester
}

// setPresence says what has become of a connection's session. A connection that
// another has replaced has no say, so only a new one may take the session over.
func (h *host) setPresence(cl *mqtt.Client, presence link.Presence, isNew bool) {
	h.whileRunning(func() {
		rs := &h.requesters
		rs.mu.Lock()
		defer rs.mu.Unlock()
		r, known := rs.byID[cl.ID]
		if !known || r.connection != cl && !isNew {
			return
		}
		rs.byID[cl.ID] = requester{r.Requester, cl}
		if presence == link.Gone {
			delete(rs.byID, cl.ID)
		}
		h.service.Waiter.SetPresence(r.Requester, presence)
	})
}

// OnSessionEstablished resumes a session's waits, or ends those of the session that it replaces.
func (h *Hook) OnSessionEstablished(cl *mqtt.Client, connect packets.Packet) {
	presence := link.Connected
	if connect.Connect.Clean {
		presence = link.Gone
	}
	h.setPresence(cl, presence, true)
	for filter := range cl.State.Subscriptions.GetAll() { // a storage hook may have restored them unseen
		h.setReader(cl, filter, true)
	}
}

// OnDisconnect notes that a session is offline, or has ended.
func (h *Hook) OnDisconnect(cl *mqtt.Client, _ error, ends bool) {
	if ends {
		h.setPresence(cl, link.Gone, false) // OnUnsubscribed follows
		return
	}
	h.setPresence(cl, link.Offline, false)
	for filter := range cl.State.Subscriptions.GetAll() {
		if topic, ok := h.replyTopic(filter); ok {
			h.whileRunning(func() { h.service.Waiter.AudienceChanged(topic) })
		}
	}
}

// OnClientExpired notes that an offline session has ended, and removes its
// subscriptions, which mochi would keep.
func (h *Hook) OnClientExpired(cl *mqtt.Client) {
	h.setPresence(cl, link.Gone, false)
	h.server.UnsubscribeClient(cl)
}

// OnSubscribed notes the readers of reply topics. It also renews the waiter's
// status, which mochi is about to replay, and would let expire after a day.
func (h *Hook) OnSubscribed(cl *mqtt.Client, pk packets.Packet, codes []byte) {
	for i, sub := range pk.Filters {
		if i < len(codes) && codes[i] < packets.ErrUnspecifiedError.Code {
			h.setReader(cl, sub.Filter, true)
		}
	}
	h.whileRunning(func() { h.server.Topics.Retained.Add(h.prefix.StatusTopic(), h.status(wire.Online)) })
}

// OnUnsubscribed notes that readers have left.
func (h *Hook) OnUnsubscribed(cl *mqtt.Client, pk packets.Packet) {
	for _, sub := range pk.Filters {
		_, refused := cl.State.Subscriptions.Get(sub.Filter)
		h.setReader(cl, sub.Filter, refused)
	}
}

// replyTopic returns the one reply topic that a filter stands for, if it does.
func (h *host) replyTopic(filter string) (topic string, ok bool) {
	if shared, ok := strings.CutPrefix(filter, "$share/"); ok {
		_, filter, _ = strings.Cut(shared, "/")
	}
	_, ok = h.prefix.ReplyOwner(filter)
	return filter, ok && !strings.ContainsAny(filter, "+#")
}

func (h *host) setReader(cl *mqtt.Client, filter string, reads bool) {
	if topic, ok := h.replyTopic(filter); ok {
		h.readers.set(topic, subscription{cl.ID, filter}, reads)
		h.whileRunning(func() { h.service.Waiter.AudienceChanged(topic) })
	}
}

func (rs *readers) set(topic string, sub subscription, reads bool) {
	rs.mu.Lock()
	defer rs.mu.Unlock()
	switch subs := rs.byTopic[topic]; {
	case reads && subs == nil:
		rs.byTopic[topic] = map[subscription]struct{}{sub: {}}
	case reads:
		subs[sub] = struct{}{}
	default:
		delete(subs, sub)
		if len(subs) == 0 {
			delete(rs.byTopic, topic)
		}
	}
}

// exactReaders returns the clients that subscribe to exactly this reply topic.
func (h *host) exactReaders(topic string) (clients []*mqtt.Client) {
	h.readers.mu.RLock()
	defer h.readers.mu.RUnlock()
	for sub := range h.readers.byTopic[topic] {
		if cl, ok := h.server.Clients.Get(sub.clientID); ok {
			clients = append(clients, cl)
		}
	}
	return clients
}

// readersOf returns a topic's exact readers or, if it has none, all its
// subscribers. Beside an exact one, the others may only be looking on.
func (h *host) readersOf(topic string) []*mqtt.Client {
	clients := h.exactReaders(topic)
	if clients != nil {
		return clients
	}
	subscribers := h.server.Topics.Subscribers(topic)
	subscribers.SelectShared()
	subscribers.MergeSharedSelected()
	if len(subscribers.InlineSubscriptions) > 0 {
		subscribers.Subscriptions[mqtt.InlineClientId] = packets.Subscription{}
	}
	for id := range subscribers.Subscriptions {
		if cl, ok := h.server.Clients.Get(id); ok {
			clients = append(clients, cl)
		}
	}
	return clients
}

// Audience returns the best presence among a reply topic's exact readers.
func (c connection) Audience(topic, _ string) link.Presence {
	presence := link.Gone
	for _, cl := range c.exactReaders(topic) {
		if !cl.Closed() {
			return link.Connected
		}
		presence = link.Offline
	}
	return presence
}
