package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Message has one or more classes in dot notation, and a value.
type Message struct {
	Classes    []string
	Value      []string
	SourceGUID string
	SourceDes  string
	// Holding is as in a [Request].
	Holding []uint64
}

// Publish sends a message through the waiter, and returns how many waits it
// matched. After [ErrInterrupted] it may or may not have been published.
func (c *Client) Publish(ctx context.Context, m Message) (matched int, err error) {
	if err := checkText(slices.Concat(m.Classes, m.Value, []string{m.SourceGUID, m.SourceDes})); err != nil {
		return 0, err
	}
	request := fields{
		"message_class": quoteList(m.Classes),
		"value":         quoteList(m.Value),
		"source_guid":   quote(m.SourceGUID),
		"source_des":    quote(m.SourceDes),
	}
	request.setHolding(m.Holding)
	answer, err := c.call(ctx, wire.OpPublish, request)
	return int(member(answer, "matched").Number()), err
}

// checkText refuses what a JSON string cannot carry unchanged.
func checkText(texts []string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return reject(wire.BadRequest, "%.40q is not UTF-8 text; only a raw payload can hold other bytes", text)
		}
	}
	return nil
}

func quoteList(list []string) []byte {
	out := []byte{'['}
	for i, text := range list {
		if i > 0 {
			out = append(out, ',')
		}
		out = jsontext.AppendString(out, text)
	}
	return append(out, ']')
}

// What one MQTT packet can carry.
const (
	maxTopicLength = 1<<16 - 1
	maxPacketSize  = 1<<28 - 1
)

// PublishRaw is a plain MQTT publish at QoS 1. MQTT 3.1.1 has no way to refuse
// one: a broker closes the connection instead, which interrupts this client's
// waits, or drops the message and says nothing.
func (c *Client) PublishRaw(ctx context.Context, topic string, payload []byte, retain bool) error {
	if len(topic) > maxTopicLength || len(topic)+len(payload)+4 > maxPacketSize {
		return reject(wire.Limit, "the topic or payload is more than MQTT can carry")
	}
	if _, err := class.FromTopic(topic); err != nil {
		return reject(wire.BadRequest, "%v", err)
	}
	l, err := c.reachBroker(ctx)
	if err != nil {
		return err
	}
	err = l.publish(ctx, topic, slices.Clone(payload), retain) // paho may outlast the call
	if errors.Is(err, ErrInterrupted) {
		return fmt.Errorf("%w; a broker hangs up on a publish that it refuses, "+
			"so check that this user may publish on %q, and the broker's limits", err, topic)
	}
	return err
}
