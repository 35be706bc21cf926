package session

import (
	"slices"
	"strings"
)

// subscribed holds a session's subscriptions, in order of their filters as the
// client wrote them. Most have one or two, for which a map is five times the size.
type subscribed []namedSubscription

type namedSubscription struct {
	filter string
	sub    *Subscription
}

func (s subscribed) search(filter string) (int, bool) {
	return slices.BinarySearchFunc(s, filter, func(n namedSubscription, filter string) int {
		return strings.Compare(n.filter, filter)
	})
}

func (s subscribed) has(filter string) bool {
	_, found := s.search(filter)
	return found
}

// put returns the subscription that sub replaces, or nil.
func (s *subscribed) put(filter string, sub *Subscription) (old *Subscription) {
	i, found := s.search(filter)
	if found {
		old, (*s)[i].sub = (*s)[i].sub, sub
		return old
	}
	if sub.Group == "" {
		filter = sub.Filter.TopicFilter() // the same text
	} else {
		filter = strings.Clone(filter)
	}
	*s = slices.Insert(*s, i, namedSubscription{filter, sub})
	return nil
}

// take removes a subscription and returns it, or nil.
func (s *subscribed) take(filter string) *Subscription {
	i, found := s.search(filter)
	if !found {
		return nil
	}
	sub := (*s)[i].sub
	*s = slices.Delete(*s, i, i+1)
	return sub
}

func (s subscribed) all() []*Subscription {
	subs := make([]*Subscription, len(s))
	for i, n := range s {
		subs[i] = n.sub
	}
	return subs
}
