package bridge

import (
	"slices"
	"strings"

	"github.com/attesa-mqtt/attesa/config"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// topics says what crosses, and under which name.
type topics struct {
	service       wire.Prefix
	remotePrefix  string // empty, or with its slash
	send, receive []class.Filter
}

func newTopics(c config.Bridge, service wire.Prefix) topics {
	t := topics{service: service, send: c.Send, receive: c.Receive}
	if c.RemotePrefix != "" {
		t.remotePrefix = c.RemotePrefix + "/"
	}
	return t
}

// outward returns a local topic's name on the far side, and whether it may cross.
func (t topics) outward(local string) (remote string, ok bool) {
	remote = t.remotePrefix + local
	return remote, t.service.IsMessage(local) && selects(t.send, local)
}

// inward is the reverse. The far session may still hold filters that receive has lost.
func (t topics) inward(remote string) (local string, ok bool) {
	local, ok = strings.CutPrefix(remote, t.remotePrefix)
	return local, ok && t.service.IsMessage(local) && selects(t.receive, local)
}

func selects(filters []class.Filter, topic string) bool {
	c, err := class.FromTopic(topic)
	return err == nil && slices.ContainsFunc(filters, func(f class.Filter) bool { return f.Matches(c) })
}

// subscriptions returns the filters to hold on the far side.
func (t topics) subscriptions() (filters []string) {
	for _, f := range t.receive {
		filters = append(filters, t.remotePrefix+f.TopicFilter())
	}
	return filters
}

// unused returns a filter that is none of the subscriptions.
func (t topics) unused() string { return t.remotePrefix + string(t.service) + "/none" }

// overlap returns a filter of send and one of receive that share a topic, if there are any.
func (t topics) overlap() (send, receive class.Filter, ok bool) {
	for _, send := range t.send {
		if i := slices.IndexFunc(t.receive, send.Overlaps); i >= 0 {
			return send, t.receive[i], true
		}
	}
	return send, receive, false
}
