package store

import (
	"encoding/json"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// The values of the log's keys. Whatever a released version wrote must open in
// every later one, so the types here are the format's own.

// A clockRecord ties the service's clock to the wall clock.
type clockRecord struct {
	Service time.Duration `json:"service_ns"`
	Wall    time.Time     `json:"wall"`
}

type waitRecord struct {
	ReplyTo     string           `json:"reply_to"`
	ID          string           `json:"id"`
	User        string           `json:"user,omitempty"`
	Request     []byte           `json:"request"`
	Correlation []byte           `json:"correlation,omitempty"`
	Since       time.Duration    `json:"since_ns"`
	Deadline    time.Duration    `json:"deadline_ns,omitempty"`
	Progress    []progressRecord `json:"progress,omitempty"`
	Memory      []byte           `json:"memory,omitempty"`
	Outcome     *outcomeRecord   `json:"outcome,omitempty"`
}

type outcomeRecord struct {
	Status    wire.Status      `json:"status"`
	Condition string           `json:"condition,omitempty"`
	Match     *matchRecord     `json:"match,omitempty"`
	AllOf     []progressRecord `json:"all_of,omitempty"`
	Error     *wire.Error      `json:"error,omitempty"`
	Reason    string           `json:"reason,omitempty"`
	Causes    []wire.Cause     `json:"causes,omitempty"`
	Quoted    []topic          `json:"quoted,omitzero"` // absent if it is not known
	Gap       bool             `json:"gap,omitempty"`
	Body      json.RawMessage  `json:"body,omitempty"`
}

type progressRecord struct {
	Condition string       `json:"condition"`
	Match     *matchRecord `json:"match,omitempty"`
}

type matchRecord struct {
	Value      json.RawMessage `json:"value,omitempty"`
	Base64     bool            `json:"base64,omitempty"`
	Topics     []topic         `json:"topics"`
	SourceGUID string          `json:"source_guid,omitempty"`
	SourceDes  string          `json:"source_des,omitempty"`
	Plain      bool            `json:"plain,omitempty"`
	Retained   bool            `json:"retained,omitempty"`
}

// A topic is a class, stored as its topic.
type topic class.Class

func (t topic) MarshalText() ([]byte, error) { return []byte(class.Class(t).Topic()), nil }

func (t *topic) UnmarshalText(text []byte) error {
	c, err := class.FromTopic(string(text))
	*t = topic(c)
	return err
}

// convert keeps nil apart from empty.
func convert[To, From topic | class.Class](all []From) []To {
	if all == nil {
		return nil
	}
	converted := make([]To, len(all))
	for i, c := range all {
		converted[i] = To(c)
	}
	return converted
}

func recordWait(w *wire.DurableWait) *waitRecord {
	r := &waitRecord{
		w.ReplyTo,
		w.ID,
		w.User,
		w.Request,
		w.Correlation,
		w.Since,
		w.Deadline,
		recordProgress(w.Progress),
		w.Memory,
		nil,
	}
	if o := w.Outcome; o != nil {
		r.Outcome = &outcomeRecord{
			o.Status, o.Condition, recordMatch(o.Match), recordProgress(o.AllOf), o.Error, o.Reason, o.Causes,
			convert[topic](o.Quoted), o.Gap, o.Body,
		}
	}
	return r
}

func (r *waitRecord) wait() *wire.DurableWait {
	w := &wire.DurableWait{
		Key: wire.Key{ReplyTo: r.ReplyTo, ID: r.ID}, User: r.User, Request: r.Request, Correlation: r.Correlation,
		Since: r.Since, Deadline: r.Deadline, Progress: progress(r.Progress), Memory: r.Memory,
	}
	if o := r.Outcome; o != nil {
		w.Outcome = &wire.Reply{
			ID:        r.ID,
			Status:    o.Status,
			Condition: o.Condition,
			Match:     o.Match.match(),
			AllOf:     progress(o.AllOf),
			Error:     o.Error,
			Reason:    o.Reason, Causes: o.Causes, Quoted: convert[class.Class](o.Quoted), Gap: o.Gap,
			Body: o.Body,
		}
	}
	return w
}

func recordProgress(progress []wire.Progress) (records []progressRecord) {
	for _, p := range progress {
		records = append(records, progressRecord{p.Condition, recordMatch(p.Match)})
	}
	return records
}

func progress(records []progressRecord) (progress []wire.Progress) {
	for _, r := range records {
		progress = append(progress, wire.Progress{Condition: r.Condition, Match: r.Match.match()})
	}
	return progress
}

func recordMatch(m *wire.Match) *matchRecord {
	if m == nil {
		return nil
	}
	r := &matchRecord{m.Value.JSON, m.Value.Base64, nil, m.SourceGUID, m.SourceDes, m.Plain, m.Retained}
	for _, c := range m.Classes {
		r.Topics = append(r.Topics, topic(c))
	}
	return r
}

func (r *matchRecord) match() *wire.Match {
	if r == nil {
		return nil
	}
	m := &wire.Match{
		Value:      wire.Value{JSON: r.Value, Base64: r.Base64},
		SourceGUID: r.SourceGUID, SourceDes: r.SourceDes, Plain: r.Plain, Retained: r.Retained,
	}
	for _, t := range r.Topics {
		m.Classes = append(m.Classes, class.Class(t))
	}
	return m
}
