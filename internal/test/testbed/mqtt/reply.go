package mqtt

import (
	"encoding/json"
	"slices"
)

// A Reply is what the waiter sent, read independently of the code that wrote it.
type Reply struct {
	ID         string   `json:"id"`
	Status     string   `json:"status"`
	Value      []string `json:"value"`
	Classes    []string `json:"message_class"`
	Topic      string   `json:"topic"`
	Encoding   string   `json:"encoding"`
	SourceGUID string   `json:"source_guid"`
	SourceDes  string   `json:"source_des"`
	Condition  string   `json:"condition"`
	Matches    []Reply  `json:"matches"`
	Missing    []string `json:"missing"`
	Seq        int      `json:"seq"`
	Fence      int64    `json:"fence"`
	Lease      float64  `json:"lease"`
	Slot       int      `json:"slot"`
	Attempt    int      `json:"attempt"`
	Matched    int      `json:"matched"`
	Cancelled  int      `json:"cancelled"`
	Retained   bool     `json:"retained"`
	Resumed    bool     `json:"resumed"`
	Gap        bool     `json:"gap"`
	Truncated  bool     `json:"truncated"`
	Error      struct {
		Code    string `json:"code"`
		Message string `json:"message"`
	} `json:"error"`
}

// TryReply reads the next message as a reply.
func (c *Client) TryReply() (r Reply, err error) {
	m, err := c.TryNext()
	if err == nil {
		err = json.Unmarshal([]byte(m.Payload), &r)
	}
	return r, err
}

// Reply is TryReply.
func (c *Client) Reply() Reply {
	c.t.Helper()
	r, err := c.TryReply()
	c.check(err)
	return r
}

// Expect requires a next reply with this status and, if any is given, this value.
func (c *Client) Expect(status string, value ...string) Reply {
	c.t.Helper()
	r := c.Reply()
	if r.Status != status || value != nil && !slices.Equal(r.Value, value) {
		c.t.Fatalf("got %+v, want %s %q", r, status, value)
	}
	return r
}

// ExpectRejected requires a next reply that is a rejection with this code.
func (c *Client) ExpectRejected(code string) Reply {
	c.t.Helper()
	r := c.Expect("rejected")
	if r.Error.Code != code {
		c.t.Fatalf("rejected with %s (%s), want %s", r.Error.Code, r.Error.Message, code)
	}
	return r
}
