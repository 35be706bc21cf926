package table

import (
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/internal/match"
)

// A Client is a requester. Its waits last while it does, or while their reply
// topic has an audience.
type Client struct {
	user, id       string
	waits          *int // shared by all clients of one user
	own            int  // waits and outcomes of this client alone
	shares, latest *share
	ledger         *ledger
	grants         match.Grants // of its ordinary waits, as of policy
	policy         int
	presence       link.Presence
	shared         bool
}

// NewClient returns a connected client. Without users, its name is empty. Only
// an MQTT client has an id.
func (t *Table) NewClient(user, id string) *Client {
	c := &Client{user: user, id: strings.Clone(id), presence: link.Connected, waits: t.perUser[user]}
	if c.waits == nil {
		c.waits = new(int)
		if user != "" {
			t.perUser[user] = c.waits
		}
	}
	return c
}

// NewSharedClient returns a client that stands for many who cannot be told apart.
// Unless they are one user, the limit per client does not apply to it.
func (t *Table) NewSharedClient(user string) *Client {
	c := t.NewClient(user, "")
	c.shared = user == ""
	return c
}

// User returns the client's name.
func (c *Client) User() string { return c.user }

// ID returns the client's MQTT client id, if it has one.
func (c *Client) ID() string { return c.id }

// Waits counts the client's pending waits and kept outcomes.
func (c *Client) Waits() int { return c.own }

// A requester is whom a wait receives for. A durable wait outlives its client's
// id, so grants that depend on the id are not its own.
type requester struct {
	client  *Client
	durable bool
}

func (w *Wait) requester() requester { return requester{w.owner(), w.Durable()} }

// ClientID returns what %c stands for in the wait's grants.
func (w *Wait) ClientID() string {
	if w.Durable() {
		return ""
	}
	return w.owner().id
}

func (t *Table) grants(r requester) match.Grants {
	c := r.client
	if r.durable && c.id != "" {
		return t.world.Grants(c.user, "")
	}
	if c.grants == nil || c.policy != t.policy {
		c.grants, c.policy = t.world.Grants(c.user, c.id), t.policy
	}
	return c.grants
}

// SetPresence records that a client has gone, gone offline or come back.
func (t *Table) SetPresence(now time.Duration, c *Client, p link.Presence) {
	t.Expire(now)
	c.presence = p
	if p == link.Gone {
		t.leaveIdleReplyGroup(c)
	}
	for _, group := range c.replyGroups() {
		switch p {
		case link.Gone:
			t.dropAbandoned(now, group)
		case link.Connected:
			t.releaseFor(now, group)
		}
	}
}

// replyGroups returns those in which c has waits, once each.
func (c *Client) replyGroups() (replyGroups []*replyGroup) {
	seen := map[*replyGroup]bool{}
	for s := c.shares; s != nil; s = s.next {
		if s.waits > 0 && !seen[s.replyGroup] {
			seen[s.replyGroup], replyGroups = true, append(replyGroups, s.replyGroup)
		}
	}
	return replyGroups
}

// AudienceChanged looks again at the waits whose reply topic this is.
func (t *Table) AudienceChanged(now time.Duration, topic string) {
	t.Expire(now)
	if group := t.replyGroups[topic]; group != nil && group.waits > 0 {
		t.dropAbandoned(now, group)
		t.releaseFor(now, group)
	}
}

func (t *Table) dropAbandoned(now time.Duration, group *replyGroup) {
	if t.world.Audience(group.topic, "") != link.Gone {
		return
	}
	t.eachOrdinary(group, func(w *Wait) {
		if w.owner().presence == link.Gone {
			t.End(now, w, wire.Reply{})
		}
	})
}
