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
	service wire.Prefix
	config  config.Bridge
}

// outward returns a local topic's name on the far side, and whether it may cross.
func (t *topics) outward(local string) (remote string, ok bool) {
	for _, r := range t.config.Send {
		if rest, ok := below(local, r.LocalPrefix, r.Filter); ok {
			return prefixed(r.RemotePrefix, rest), t.mayCross(local)
		}
	}
	return "", false
}

// inward is the reverse. The far session may hold filters that receive has not.
func (t *topics) inward(remote string) (local string, ok bool) {
	for _, r := range t.config.Receive {
		if rest, ok := below(remote, r.RemotePrefix, r.Filter); ok {
			local = prefixed(r.LocalPrefix, rest)
			return local, t.mayCross(local) && remote != t.remoteState()
		}
	}
	return "", false
}

func (t *topics) mayCross(local string) bool {
	return t.service.IsMessage(local) && local != t.config.StateTopic.Topic()
}

// below returns a topic without its prefix, if it has that and the rest matches f.
func below(topic, prefix string, f class.Filter) (rest string, ok bool) {
	rest, ok = strings.CutPrefix(topic, prefix)
	if ok && prefix != "" {
		rest, ok = strings.CutPrefix(rest, "/")
	}
	if !ok {
		return "", false
	}
	c, err := class.FromTopic(rest)
	return rest, err == nil && f.Matches(c)
}

func prefixed(prefix, topic string) string {
	if prefix == "" {
		return topic
	}
	return prefix + "/" + topic
}

// isTwoWay reports whether a local topic and its far one each change the other.
func (t *topics) isTwoWay(local string) bool {
	remote, ok := t.outward(local)
	if !ok {
		return false
	}
	back, ok := t.inward(remote)
	return ok && back == local
}

// overlap returns a filter of send and one of receive that share a far topic, if there are any.
func (t *topics) overlap() (send, receive class.Filter, ok bool) {
	for _, out := range t.config.Send {
		for _, in := range t.config.Receive {
			if out.Remote().Overlaps(in.Remote()) {
				return out.Local(), in.Local(), true
			}
		}
	}
	return send, receive, false
}

// remoteState returns the state topic's name on the far side, if there is one.
func (t *topics) remoteState() string {
	if t.config.StateTopic.Topic() == "" {
		return ""
	}
	return prefixed(t.config.RemotePrefix, t.config.StateTopic.Topic())
}

// subscriptions returns the filters to hold on the far side: those that no other
// covers. With parents, "a" stays beside "a/#", which on AWS does not match it.
func (t *topics) subscriptions(parents bool) (filters []string) {
	for _, r := range t.config.Receive {
		f := r.Remote()
		covers := func(other config.Route) bool {
			wide := other.Remote()
			isChild := wide.TopicFilter() == f.TopicFilter()+"/#"
			return wide.Covers(f) && !f.Covers(wide) && (!parents || !isChild)
		}
		if !slices.ContainsFunc(t.config.Receive, covers) && !slices.Contains(filters, f.TopicFilter()) {
			filters = append(filters, f.TopicFilter())
		}
	}
	return filters
}

// broughtBy returns the local filters of what some subscriptions bring.
func (t *topics) broughtBy(subscriptions []string) (local []class.Filter) {
	for _, r := range t.config.Receive {
		brings := func(subscription string) bool {
			f, err := class.FromTopicFilter(subscription)
			return err == nil && f.Covers(r.Remote())
		}
		if slices.ContainsFunc(subscriptions, brings) {
			local = append(local, r.Local())
		}
	}
	return local
}

// unused returns a filter that is none of the subscriptions.
func (t *topics) unused() string {
	return prefixed(t.config.RemotePrefix, string(t.service)+"/none")
}

// markers returns two filters that bring nothing, below one that the far broker has granted.
func (t *topics) markers(granted string) []string {
	parent := strings.TrimSuffix(strings.TrimSuffix(granted, "#"), "/")
	unused := prefixed(parent, string(t.service))
	return []string{unused + "/session1", unused + "/session2"}
}
