package table

import (
	"strings"

	"github.com/attesa-mqtt/attesa/internal/base/dense"
)

// A replyGroup holds the waits of one reply topic. It lasts while a client has a share in it.
type replyGroup struct {
	topic  string
	first  *Wait      // of its ring
	ids    *dense.Set // slots by id, once it has had more than a few waits
	latest *share
	waits  int32
	shares int32
}

// fewWaits is how many are quicker to look through than to hash.
const fewWaits = 4

// A share counts waits that one client has in one reply group. A client keeps its
// latest even when that has none, so its next wait finds the reply group at no cost.
type share struct {
	client     *Client
	replyGroup *replyGroup
	prev, next *share // of the client
	waits      int
}

// replyGroupOf returns nil if r's reply topic has none.
func (t *Table) replyGroupOf(r *Request) *replyGroup {
	if s := r.Client.latest; s != nil && s.replyGroup.topic == r.ReplyTo {
		return s.replyGroup
	}
	return t.replyGroups[r.ReplyTo]
}

func (t *Table) openReplyGroup(r *Request) *replyGroup {
	group := t.replyGroupOf(r)
	if group == nil {
		group = &replyGroup{topic: strings.Clone(r.ReplyTo)}
		t.replyGroups[group.topic] = group
		t.bytes += longNames(group.topic, "")
	}
	return group
}

func (t *Table) findIn(group *replyGroup, id string) (found *Wait) {
	switch {
	case group == nil || id == "":
	case group.ids != nil:
		if slot, ok := group.ids.Find(dense.HashOf(id), func(slot int32) bool { return t.slots[slot].id == id }); ok {
			return t.slots[slot]
		}
	default:
		t.around(sameReplyGroup, group.first, func(w *Wait) bool {
			if w.id == id {
				found = w
			}
			return found == nil
		})
	}
	return found
}

func (t *Table) enterReplyGroup(w *Wait) {
	group := w.share.replyGroup
	t.link(sameReplyGroup, group.first, w)
	if group.first == nil {
		group.first = w
	}
	group.waits++
	index := func(w *Wait) bool {
		if w.id != "" {
			group.ids.Add(dense.HashOf(w.id), w.slot)
		}
		return true
	}
	if group.ids != nil {
		index(w)
	} else if group.waits > fewWaits {
		group.ids = new(dense.Set)
		t.around(sameReplyGroup, group.first, index)
	}
}

func (t *Table) leaveReplyGroup(w *Wait) {
	group := w.share.replyGroup
	if next := t.unlink(sameReplyGroup, w); group.first == w {
		group.first = next
	}
	group.waits--
	switch {
	case group.waits == 0:
		group.ids = nil
	case group.ids != nil && w.id != "":
		group.ids.Remove(dense.HashOf(w.id), w.slot)
	}
}

// eachOrdinary visits the waits that are not durable. visit may end each.
func (t *Table) eachOrdinary(group *replyGroup, visit func(*Wait)) {
	if group == nil {
		return
	}
	t.around(sameReplyGroup, group.first, func(w *Wait) bool {
		if !w.Durable() {
			visit(w)
		}
		return true
	})
}

// adopt makes w one of c's waits.
func (t *Table) adopt(c *Client, w *Wait, group *replyGroup) {
	s := c.latest
	if s == nil || s.replyGroup != group {
		s = group.latest
		if s == nil || s.client != c {
			s = &share{client: c, replyGroup: group, next: c.shares}
			if s.next != nil {
				s.next.prev = s
			}
			c.shares, group.latest = s, s
			group.shares++
		}
		t.leaveIdleReplyGroup(c)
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

// leaveIdleReplyGroup stops keeping c's latest share for its own sake.
func (t *Table) leaveIdleReplyGroup(c *Client) {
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
	group := s.replyGroup
	if group.latest == s {
		group.latest = nil
	}
	group.shares--
	if group.shares == 0 {
		delete(t.replyGroups, group.topic)
		t.bytes -= longNames(group.topic, "")
	}
}
