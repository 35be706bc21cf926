package client

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A TopicsRequest asks for a page of the topics that this user may receive: those
// that the service has heard, and the retained ones.
type TopicsRequest struct {
	// Filters keeps only the topics that match one of them.
	Filters []string
	// Limit is the most topics on the page. Zero leaves it to the waiter.
	Limit int
	// Cursor is the "next" of the page before, or empty for the first.
	Cursor string
}

// Topics returns the waiter's answer as JSON, which docs/operations.md describes.
func (c *Client) Topics(ctx context.Context, r TopicsRequest) (json.RawMessage, error) {
	if err := checkText(r.Filters); err != nil {
		return nil, err
	}
	request := fields{"cursor": quote(r.Cursor)}
	if len(r.Filters) > 0 {
		request["message_class"] = quoteList(r.Filters)
	}
	if r.Limit != 0 {
		request["limit"] = []byte(strconv.Itoa(r.Limit))
	}
	return c.call(ctx, wire.OpTopics, request)
}
