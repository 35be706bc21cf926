package web

// This file has the console's topics, and the message that it drafts from the latest on one.

import (
	"encoding/json"
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/search"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// longestShownPayload is how much of a retained message an open topic or a draft may have.
const longestShownPayload = 8 << 10

// topicDetails are what a row shows when it is open.
type topicDetails struct {
	wire.Topic
	Filter string       `json:"filter"` // as a wait spells the topic
	Fields []topicField `json:"fields"`
}

type topicField struct {
	Path where.Path `json:"path"`
	JSON string     `json:"json"` // as text, so that a number keeps its digits
}

func (s *Server) addTopics(x *exchange, r *viewRequest, wanted *search.Search, v *view) {
	viewer := s.waiter.Inspect(x.user)
	found, total := viewer.SurveyTopics(x.Context(), wanted)
	v.Topics, v.Found = &total, len(found)
	t := tree{folds: r.Folds, ofTopics: true, describe: func(f wire.Found) (entry, bool) {
		c, _ := class.FromTopic(f.Place) // it is one already
		topic, ok := viewer.Topic(c)
		return entry{Place: f.Place, Topic: wire.JSON(topic)}, ok
	}}
	v.Entries, v.Paging = t.page(found, wanted, r.Page)

	c, err := class.FromTopic(r.Topic)
	if err != nil {
		return
	}
	if topic, ok := viewer.WholeTopic(c, longestShownPayload); ok {
		v.Topic = detailsOf(c, topic)
	}
}

func detailsOf(c class.Class, topic wire.Topic) *topicDetails {
	details := &topicDetails{Topic: topic, Filter: c.Topic(), Fields: []topicField{}}
	if !strings.Contains(c.Topic(), "/") { // which is read as dot notation
		details.Filter = c.String()
	}
	if topic.Encoding == "" {
		for _, leaf := range where.Leaves(asPublished(topic), topic.Cut) {
			details.Fields = append(details.Fields, topicField{leaf.Path, string(leaf.Value)})
		}
	}
	return details
}

// asPublished returns a topic's payload. A value of one element reads as that element does.
func asPublished(t wire.Topic) string {
	var elements []json.RawMessage
	if t.Via && json.Unmarshal([]byte(t.Payload), &elements) == nil && len(elements) == 1 {
		return jsontext.Raw(elements[0]).Text()
	}
	return t.Payload
}

// An example is a payload that a condition waits for, as far as its tests name one.
type example struct {
	Payload string   `json:"payload"`
	Model   string   `json:"model,omitempty"` // the topic whose latest payload it is made from
	Partial bool     `json:"partial"`         // only the start of that is known, so it gave only the types
	Unmet   []string `json:"unmet,omitempty"` // why it does not pass yet
}

func (s *Server) consoleExample(x *exchange) {
	var r struct {
		Filter string
		Where  json.RawMessage
	}
	if !x.decode(&r) {
		return
	}
	var tests where.Tests
	if r.Where != nil {
		var err error
		if tests, err = where.Read("where", jsontext.Raw(r.Where)); err != nil {
			x.reject(wire.Errorf(wire.BadRequest, "%v", err))
			return
		}
	}
	x.done("", exampleOf(tests, s.latestFor(x, r.Filter)))
}

// latestFor returns the topic that a filter names, or the zero topic if it has no text to go by.
func (s *Server) latestFor(x *exchange, filter string) wire.Topic {
	f, _ := class.ParseFilter(filter) // the zero filter names no topic
	c, err := class.FromTopic(strings.TrimSuffix(f.TopicFilter(), "/#"))
	if err != nil {
		return wire.Topic{}
	}
	topic, ok := s.waiter.Inspect(x.user).WholeTopic(c, longestShownPayload)
	if !ok || topic.Encoding != "" || topic.Size == 0 {
		return wire.Topic{}
	}
	return topic
}

func exampleOf(tests where.Tests, latest wire.Topic) example {
	e := example{Model: latest.Topic, Partial: latest.Cut}
	if latest.Cut {
		e.Payload = tests.ExampleLike(where.Leaves(latest.Payload, true))
	} else {
		e.Payload = tests.Example(asPublished(latest))
	}
	if payload := where.NewPayload([]byte(e.Payload)); !tests.Hold(&payload) {
		e.Unmet = tests.Failures(&payload)
	}
	return e
}
