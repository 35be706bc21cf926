package match

// This file finds what the service knows of a condition that no message has matched.

import (
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/reason"
)

// A Site knows of messages that never reached a wait. Either method may leave some out.
type Site interface {
	// Sightings visits the topics that f matches or nearly does, and perhaps others.
	Sightings(f class.Filter, visit func(Sighting))
	// Retained visits topics that f matches and that have a retained message, while visit returns true.
	Retained(f class.Filter, visit func(class.Class) bool)
}

// A SightingKind says what happened on a topic.
type SightingKind uint8

// The kinds of sighting.
const (
	Came SightingKind = iota
	WasRefused
	SentAsRetained // by a remote broker, which has no other way to tell
)

// A Sighting is the last time that something happened on a topic.
type Sighting struct {
	Kind  SightingKind
	Class class.Class
	Plain bool
	At    time.Duration
}

// missed returns the latest thing that explains why nothing has matched c. It names
// only a topic that both the wait and the viewer may receive.
func (s *Standing) missed(c *wire.Condition, v Viewer) reason.Cause {
	if v.Site == nil || s.Gap || c.Failure || c.Silent > 0 {
		return reason.Cause{}
	}
	var (
		cause    reason.Cause
		latest   time.Duration
		retained []class.Class
	)
	v.Site.Sightings(c.Filters[0], func(seen Sighting) {
		if seen.Kind == SentAsRetained {
			if seen.At >= s.Since && s.wouldMatch(c, seen.Class) { // an earlier one may have been cleared since
				retained = append(retained, seen.Class)
			}
			return
		}
		if cause.Kind != reason.None && seen.At <= latest {
			return
		}
		if kind := s.kindOf(c, seen); kind != reason.None && s.Grants.MayReceive(seen.Class) {
			cause.Kind, latest = kind, seen.At
			cause.Message = reason.Message{Class: seen.Class, Plain: seen.Plain}
		}
	})
	cause.Elapsed, cause.Filters = s.Since-latest, [][]class.Filter{c.Filters}
	if cause.Kind == reason.CameWithDots {
		cause.Wanted, _ = respell(c.Filters[0], cause.Message.Class)
	}
	if !c.Retained {
		s.addRetained(&cause, c, v.Site, retained)
	}
	if cause.Kind == reason.None || !v.MayReceive(cause.Message.Class) {
		return reason.Cause{}
	}
	return cause
}

func (s *Standing) wouldMatch(c *wire.Condition, topic class.Class) bool {
	return class.Selects(c.Filters, []class.Class{topic}) && s.Grants.MayReceive(topic)
}

func (s *Standing) kindOf(c *wire.Condition, seen Sighting) reason.Kind {
	matches := class.Selects(c.Filters, []class.Class{seen.Class})
	switch {
	case matches && seen.Kind == WasRefused:
		return reason.PublishRefused
	case matches && seen.At < s.Since:
		return reason.CameBefore
	case matches, seen.Kind == WasRefused, len(c.Filters) > 1:
		return reason.None
	case matchesInAnyCase(c.Filters[0], seen.Class):
		return reason.CameInOtherCase
	}
	if _, ok := respell(c.Filters[0], seen.Class); ok {
		return reason.CameWithDots
	}
	return reason.None
}

// addRetained has a cause say that its message is retained or, if there is no
// cause yet, that any is. known are some that are.
func (s *Standing) addRetained(cause *reason.Cause, c *wire.Condition, site Site, known []class.Class) {
	f := c.Filters[0]
	switch cause.Kind {
	case reason.CameBefore:
		f, _ = class.FromTopicFilter(cause.Message.Class.Topic()) // every topic is a filter
	case reason.None:
	default:
		return
	}
	site.Retained(f, func(topic class.Class) bool {
		if s.wouldMatch(c, topic) {
			known = append(known, topic)
		}
		return known == nil
	})
	for _, topic := range known {
		switch {
		case cause.Kind == reason.None:
			cause.Kind, cause.Message = reason.IsRetained, reason.Message{Class: topic, Plain: true}
		case cause.Kind == reason.CameBefore && topic == cause.Message.Class:
			cause.Kind = reason.CameBeforeAndRetained
		}
	}
}

func matchesInAnyCase(f class.Filter, c class.Class) bool {
	for wanted, got := range class.Pairs(f.TopicFilter(), c.Topic()) {
		switch {
		case wanted == "#":
			return true
		case got == class.NoLevel, wanted != "+" && !strings.EqualFold(wanted, got):
			return false
		}
	}
	return true
}
