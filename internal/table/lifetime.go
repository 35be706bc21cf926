package table

import (
	"time"

	"github.com/attesa-mqtt/attesa/internal/dense"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Presence says how far someone is there.
type Presence uint8

// The presences, from least to most.
const (
	Gone    Presence = iota
	Offline          // the session lasts, without a connection
	Connected
)

// A Client is a requester. Its waits last while it does, or while their reply
// topic has an audience.
type Client struct {
	user     string
	presence Presence
	crowd    bool
	ledger   Ledger
	waits    *int           // shared by all clients of one user
	inboxes  map[*inbox]int // how many of its waits each has
}

// NewClient returns a connected client. Without users, its name is empty.
func (t *Table) NewClient(user string) *Client {
	c := &Client{user: user, presence: Connected, waits: t.perUser[user]}
	if c.waits == nil {
		if c.waits = new(int); user != "" {
			t.perUser[user] = c.waits
		}
	}
	return c
}

// NewCrowd returns a client that stands for many who cannot be told apart.
// Unless they are one user, the limit per client does not apply to it.
func (t *Table) NewCrowd(user string) *Client {
	c := t.NewClient(user)
	c.crowd = user == ""
	return c
}

// A Ledger is told of one client's ordinary waits. Armed comes before any reply
// of the wait, and Ended after its last. n is unique in the process. Neither may
// block or call the waiter.
type Ledger interface {
	Armed(n uint64, to Address, id string)
	Ended(n uint64)
}

// KeepLedger has l told of the waits that c arms from now on.
func (c *Client) KeepLedger(l Ledger) { c.ledger = l }

// User returns the client's name.
func (c *Client) User() string { return c.user }

func (c *Client) adopt(w *Wait) {
	if c.inboxes == nil {
		c.inboxes = map[*inbox]int{}
	}
	w.owner = c
	c.inboxes[w.inbox]++
	*c.waits++
}

func (c *Client) disown(w *Wait) {
	if c.inboxes[w.inbox]--; c.inboxes[w.inbox] == 0 {
		delete(c.inboxes, w.inbox)
	}
	*c.waits--
}

// SetPresence records that a client has gone, gone offline or come back.
func (t *Table) SetPresence(now time.Duration, c *Client, p Presence) {
	t.Expire(now)
	c.presence = p
	switch p {
	case Gone:
		for in := range c.inboxes {
			t.dropAbandoned(now, in)
		}
	case Connected:
		t.releaseAll(now)
	}
}

// AudienceChanged looks again at the waits whose reply topic this is.
func (t *Table) AudienceChanged(now time.Duration, topic string) {
	t.Expire(now)
	if in := t.inboxes[topic]; in != nil {
		t.dropAbandoned(now, in)
		t.releaseAll(now)
	}
}

func (t *Table) dropAbandoned(now time.Duration, in *inbox) {
	if t.world.Audience(in.topic) != Gone {
		return
	}
	for w := range in.transient {
		if w.owner.presence == Gone {
			t.End(now, w, wire.Reply{})
		}
	}
}

// An inbox lists the waits of one reply topic, oldest first.
type inbox struct {
	topic       string
	hash        dense.Hash // of topic, and unlike that of an id with the same text
	first, last *Wait
}

func (in *inbox) push(w *Wait) {
	if w.prev = in.last; in.last == nil {
		in.first = w
	} else {
		in.last.next = w
	}
	in.last = w
}

func (in *inbox) unlink(w *Wait) {
	if w.prev == nil {
		in.first = w.next
	} else {
		w.prev.next = w.next
	}
	if w.next == nil {
		in.last = w.prev
	} else {
		w.next.prev = w.prev
	}
	w.prev, w.next = nil, nil
}

// transient yields the waits that are not durable. The caller may end each.
func (in *inbox) transient(yield func(*Wait) bool) {
	if in == nil {
		return
	}
	for w, next := in.first, (*Wait)(nil); w != nil; w = next {
		if next = w.next; !w.Durable() && !yield(w) {
			return
		}
	}
}
