package table

import (
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
)

// An inbox holds the waits of one reply topic. It lasts while a client has a share in it.
type inbox struct {
	topic  string
	first  *Wait      // of its ring
	ids    *dense.Set // slots by id, once it has had more than a few waits
	latest *share
	waits  int32
	shares int32
}

// fewWaits is how many are quicker to look through than to hash.
const fewWaits = 4

// A share counts waits that one client has in one inbox. A client keeps its
// latest even when that has none, so its next wait finds the inbox at no cost.
type share struct {
	client     *Client
	inbox      *inbox
	prev, next *share // of the client
	waits      int
}

// inboxOf returns nil if r's reply topic has none.
func (t *Table) inboxOf(r *Request) *inbox {
	if s := r.Client.latest; s != nil && s.inbox.topic == r.ReplyTo {
		return s.inbox
	}
	return t.inboxes[r.ReplyTo]
}

func (t *Table) openInbox(r *Request) *inbox {
	in := t.inboxOf(r)
	if in == nil {
		in = &inbox{topic: strings.Clone(r.ReplyTo)}
		t.inboxes[in.topic] = in
	}
	return in
}

func (t *Table) findIn(in *inbox, id string) (found *Wait) {
	switch {
	case in == nil || id == "":
	case in.ids != nil:
		if slot, ok := in.ids.Find(dense.HashOf(id), func(slot int32) bool { return t.slots[slot].id == id }); ok {
			return t.slots[slot]
		}
	default:
		t.around(sameInbox, in.first, func(w *Wait) bool {
			if w.id == id {
				found = w
			}
			return found == nil
		})
	}
	return found
}

func (t *Table) enterInbox(w *Wait) {
	in := w.share.inbox
	t.link(sameInbox, in.first, w)
	if in.first == nil {
		in.first = w
	}
	in.waits++
	index := func(w *Wait) bool {
		if w.id != "" {
			in.ids.Add(dense.HashOf(w.id), w.slot)
		}
		return true
	}
	if in.ids != nil {
		index(w)
	} else if in.waits > fewWaits {
		in.ids = new(dense.Set)
		t.around(sameInbox, in.first, index)
	}
}

func (t *Table) leaveInbox(w *Wait) {
	in := w.share.inbox
	if next := t.unlink(sameInbox, w); in.first == w {
		in.first = next
	}
	in.waits--
	switch {
	case in.waits == 0:
		in.ids = nil
	case in.ids != nil && w.id != "":
		in.ids.Remove(dense.HashOf(w.id), w.slot)
	}
}

// eachOrdinary visits the waits that are not durable. visit may end each.
func (t *Table) eachOrdinary(in *inbox, visit func(*Wait)) {
	if in == nil {
		return
	}
	t.around(sameInbox, in.first, func(w *Wait) bool {
		if !w.Durable() {
			visit(w)
		}
		return true
	})
}

// adopt makes w one of c's waits.
func (t *Table) adopt(c *Client, w *Wait, in *inbox) {
	s := c.latest
	if s == nil || s.inbox != in {
		s = in.latest
		if s == nil || s.client != c {
			s = &share{client: c, inbox: in, next: c.shares}
			if s.next != nil {
				s.next.prev = s
			}
			c.shares, in.latest = s, s
			in.shares++
		}
		t.leaveIdleInbox(c)
		c.latest = s
	}
	w.share = s
	s.waits++
	c.own++
	*c.waits++
}

// disown undoes adopt, for a wait that had this share.
func (t *Table) disown(s *share) {
	c := s.client
	s.waits--
	c.own--
	*c.waits--
	if s.waits == 0 && s != c.latest {
		t.dropShare(s)
	}
}

// leaveIdleInbox stops keeping c's latest share for its own sake.
func (t *Table) leaveIdleInbox(c *Client) {
	if s := c.latest; s != nil && s.waits == 0 {
		t.dropShare(s)
	}
	c.latest = nil
}

func (t *Table) dropShare(s *share) {
	if s.prev == nil {
		s.client.shares = s.next
	} else {
		s.prev.next = s.next
	}
	if s.next != nil {
		s.next.prev = s.prev
	}
	s.prev, s.next = nil, nil
	in := s.inbox
	if in.latest == s {
		in.latest = nil
	}
	in.shares--
	if in.shares == 0 {
		delete(t.inboxes, in.topic)
	}
}
