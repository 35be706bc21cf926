package client

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A ListRequest asks for a page of the pending waits that this user may see.
type ListRequest struct {
	// Filters keeps only the waits that concern each of them.
	Filters []string
	// Queue keeps only the user's own queue of this name, with its requests and its holds.
	Queue string
	// Limit is the most waits on the page. Zero leaves it to the waiter.
	Limit int
	// Cursor is the "next" of the page before, or empty for the first.
	Cursor string
	// Causes has each reason come with its parts.
	Causes bool
}

// List returns the waiter's answer as JSON, which docs/operations.md describes.
func (c *Client) List(ctx context.Context, r ListRequest) (json.RawMessage, error) {
	if err := checkText(r.Filters); err != nil {
		return nil, err
	}
	request := fields{"cursor": quote(r.Cursor)}
	if len(r.Filters) > 0 {
		request["message_class"] = quoteList(r.Filters)
	}
	if r.Queue != "" {
		request["queue"] = quote(r.Queue)
	}
	if r.Limit != 0 {
		request["limit"] = []byte(strconv.Itoa(r.Limit))
	}
	if r.Causes {
		request["causes"] = []byte("true")
	}
	return c.call(ctx, wire.OpList, request)
}

// An ExplainRequest names a message, by Topic or by Classes.
type ExplainRequest struct {
	// Topic and Payload are those of a plain MQTT publish.
	Topic   string
	Payload []byte
	// Classes and Value are those of a [Message].
	Classes []string
	Value   []string
	// Cursor is the "next" of the page before, or empty for the first.
	Cursor string
}

// Explain asks what a message would do to a page of the pending waits, without
// publishing it. It returns JSON, which docs/operations.md describes.
func (c *Client) Explain(ctx context.Context, r ExplainRequest) (json.RawMessage, error) {
	if err := checkText(slices.Concat(r.Classes, r.Value, []string{r.Topic})); err != nil {
		return nil, err
	}
	request := fields{"topic": quote(r.Topic), "cursor": quote(r.Cursor)}
	if utf8.Valid(r.Payload) { // base64 would take more of limits.max_request_size
		request["payload"] = quote(string(r.Payload))
	} else {
		request["payload"], request["encoding"] = quote(base64.StdEncoding.EncodeToString(r.Payload)), quote("base64")
	}
	if len(r.Classes) > 0 {
		request["message_class"] = quoteList(r.Classes)
	}
	if len(r.Value) > 0 {
		request["value"] = quoteList(r.Value)
	}
	return c.call(ctx, wire.OpExplain, request)
}
