package client

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A ClientsRequest asks for a page of the MQTT sessions that this user may see.
type ClientsRequest struct {
	// ClientID asks for one client, with its filters, topics and refusals.
	ClientID string
	// User keeps only that user's.
	User string
	// Offline keeps only the sessions without a connection, and Queued those with a queue.
	Offline, Queued bool
	// Refused asks for the latest refusals in place of sessions.
	Refused bool
	// Limit is the most sessions on the page. Zero leaves it to the waiter.
	Limit int
	// Cursor is the "next" of the page before, or empty for the first.
	Cursor string
}

// Clients returns the embedded broker's answer as JSON, which docs/operations.md
// describes. Any other broker rejects it as unsupported.
func (c *Client) Clients(ctx context.Context, r ClientsRequest) (json.RawMessage, error) {
	if err := checkText([]string{r.ClientID, r.User}); err != nil {
		return nil, err
	}
	request := fields{
		"client_id": quote(r.ClientID),
		"user":      quote(r.User),
		"offline":   strconv.AppendBool(nil, r.Offline),
		"queued":    strconv.AppendBool(nil, r.Queued),
		"refused":   strconv.AppendBool(nil, r.Refused),
		"cursor":    quote(r.Cursor),
	}
	if r.Limit != 0 {
		request["limit"] = []byte(strconv.Itoa(r.Limit))
	}
	return c.call(ctx, wire.OpClients, request)
}

// A DisconnectRequest names a client of the embedded broker.
type DisconnectRequest struct {
	ClientID string
	// User tells apart clients of the same id, for an admin.
	User string
	// Forget also deletes the session, with its subscriptions and its queue.
	Forget bool
}

// A Disconnection says what [Client.Disconnect] found. An unknown client is no error.
type Disconnection struct {
	Disconnected bool // it was connected
	Forgotten    bool // its session was deleted
}

// Disconnect ends the connection of one of this user's clients or, for an admin, anyone's.
func (c *Client) Disconnect(ctx context.Context, r DisconnectRequest) (Disconnection, error) {
	if err := checkText([]string{r.ClientID, r.User}); err != nil {
		return Disconnection{}, err
	}
	answer, err := c.call(ctx, wire.OpDisconnect, fields{
		"client_id": quote(r.ClientID),
		"user":      quote(r.User),
		"forget":    strconv.AppendBool(nil, r.Forget),
	})
	return Disconnection{
		Disconnected: member(answer, "disconnected").Number() > 0,
		Forgotten:    member(answer, "forgotten").Number() > 0,
	}, err
}
