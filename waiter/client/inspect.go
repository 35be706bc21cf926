package client

import (
	"context"
	"encoding/json"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Inspect sends the request "list" or "explain" with these fields, and returns
// the answer's JSON. docs/operations.md describes both.
func (c *Client) Inspect(ctx context.Context, request string, with map[string]any) (json.RawMessage, error) {
	op := wire.Op(request)
	if op != wire.OpList && op != wire.OpExplain {
		return nil, reject(wire.BadRequest, `the request must be "list" or "explain", not %q`, request)
	}
	encoded := fields{}
	for name, value := range with {
		text, err := json.Marshal(value)
		if err != nil {
			return nil, reject(wire.BadRequest, "%s: %v", name, err)
		}
		encoded[name] = text
	}
	return c.call(ctx, op, encoded)
}
