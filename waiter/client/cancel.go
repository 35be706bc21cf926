package client

import (
	"context"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Cancel ends waits that any process may have armed, and returns how many.
//
// With only an id it ends this user's durable or HTTP wait of that id, or
// clears its stored outcome. With a reply topic it ends the wait there that has
// the id or, with no id, all there that are not durable.
func (c *Client) Cancel(ctx context.Context, replyTo, id string) (cancelled int, err error) {
	if replyTo == "" && id == "" {
		return 0, reject(wire.BadRequest, "name the wait to cancel, by its id or its reply topic")
	}
	if err := checkID(id); err != nil {
		return 0, err
	}
	if replyTo == "" {
		replyTo = c.prefix.ReplyTopicForID(c.user, id)
	}
	answer, err := c.call(ctx, wire.OpCancel, cancelRequest(replyTo, id))
	return int(member(answer, "cancelled").Number()), err
}

// CancelPrefix is [Client.Cancel] for every id that begins with prefix, durable waits included.
func (c *Client) CancelPrefix(ctx context.Context, replyTo, prefix string) (cancelled int, err error) {
	request := fields{"id_prefix": quote(prefix), "ack": jsonTrue}
	if replyTo != "" {
		request["target"] = quote(replyTo)
	}
	answer, err := c.call(ctx, wire.OpCancel, request)
	return int(member(answer, "cancelled").Number()), err
}

func cancelRequest(target, id string) fields {
	request := fields{"target": quote(target), "ack": jsonTrue}
	if id != "" {
		request["id"] = quote(id)
	}
	return request
}
