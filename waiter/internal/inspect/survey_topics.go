package inspect

// This file finds topics for the console, and describes the few that it shows.

import (
	"bytes"
	"context"

	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
	"github.com/attesa-mqtt/attesa/waiter/internal/topics"
)

// SurveyTopics counts the topics that v may receive, and finds those that s selects.
// Each has its topic for a place. It ends early with ctx.
func (v *Viewer) SurveyTopics(ctx context.Context, s *search.Search) (found []wire.Found, total int) {
	visit := func(c class.Class, describe func() wire.Topic) {
		if ctx.Err() != nil || !everyTopic.Matches(c) || !v.rights.MayReceive(c) {
			return
		}
		total++
		exact := !s.Empty() && (c.Topic() == s.Text() || c.String() == s.Text())
		if s.Empty() || exact || findsTopic(s, c, describe()) {
			found = append(found, wire.Found{Place: c.Topic(), Exact: exact})
		}
	}
	heard := map[class.Class]bool{} // and whether it is retained too
	v.source.Topics().Each(func(t *topics.Topic) { heard[t.Class] = t.RetainedAt > 0 })
	if broker := v.source.Retained(); broker != nil {
		broker.EachRetained(everyTopic, "", func(c class.Class, payload []byte) bool {
			if _, isHeard := heard[c]; isHeard {
				heard[c] = true
			} else {
				visit(c, func() wire.Topic { return spellRetained(c, payload) })
			}
			return ctx.Err() == nil
		})
	}
	for c, retained := range heard {
		visit(c, func() wire.Topic {
			t, _ := v.source.Topics().Get(c) // it may just have been forgotten
			spelt := v.spellTopic(&t)
			spelt.Retained = retained
			return spelt
		})
	}
	return found, total
}

func spellRetained(c class.Class, payload []byte) wire.Topic {
	t := wire.Topic{Topic: c.Topic(), Retained: true}
	t.SetPayload(payload, len(payload))
	return t
}

func findsTopic(s *search.Search, c class.Class, t wire.Topic) bool {
	if f, ok := s.Filter(); ok && f.Matches(c) {
		return true
	}
	texts := []string{c.Topic(), c.String(), t.ClientID, t.User}
	if t.Retained {
		texts = append(texts, "retained")
	}
	if t.Encoding != "" {
		return s.Finds(texts...)
	}
	var fields []search.Test
	if s.HasTests() {
		for _, leaf := range where.Leaves(t.Payload, t.Cut) {
			fields = append(fields, search.Test{Path: string(leaf.Path), Operator: "eq", Value: leaf.Value.Text()})
		}
	}
	return s.FindsWith(fields, append(texts, t.Payload)...)
}

// Topic describes one topic. It reports false if that is unknown, or v may not receive it.
func (v *Viewer) Topic(c class.Class) (_ wire.Topic, ok bool) {
	if !v.rights.MayReceive(c) {
		return wire.Topic{}, false
	}
	payload, retained := v.retainedOn(c)
	if t, heard := v.source.Topics().Get(c); heard {
		spelt := v.spellTopic(&t)
		spelt.Retained = spelt.Retained || retained
		return spelt, true
	}
	return spellRetained(c, payload), retained
}

// WholeTopic is [Viewer.Topic] with all of the latest payload, if that is text of up to most bytes
// and the broker has retained it.
func (v *Viewer) WholeTopic(c class.Class, most int) (_ wire.Topic, ok bool) {
	t, ok := v.Topic(c)
	if !ok || !t.Cut || t.Encoding != "" || t.Size > most {
		return t, ok
	}
	if latest, heard := v.source.Topics().Get(c); heard && !latest.Retain {
		return t, true // what is retained is older, however alike it starts
	}
	if payload, _ := v.retainedOn(c); len(payload) == t.Size && bytes.HasPrefix(payload, []byte(t.Payload)) {
		t.Payload, t.Cut = string(payload), false
	}
	return t, true
}

func (v *Viewer) retainedOn(c class.Class) (payload []byte, ok bool) {
	if broker := v.source.Retained(); broker != nil {
		f, _ := class.FromTopicFilter(c.Topic()) // every topic is a filter
		broker.EachRetained(f, "", func(_ class.Class, retained []byte) bool {
			payload, ok = retained, true
			return false
		})
	}
	return payload, ok
}
