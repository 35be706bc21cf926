package outbox

// This file gives a group's messages to its members.

import (
	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/stats"
)

// candidates is how many members with room are compared for one message.
const candidates = 8

// toGroup queues a message for any one member. e is the envelope of some member that may receive it.
func (d *Dispatch) toGroup(m *route.Message, e route.Envelope) link.SendResult {
	g := d.pool.group(e.Group)
	if g == nil || e.QoS == 0 && g.connected.Load() == 0 {
		return link.Unheard
	}
	if !g.backlog.Load() {
		judged := *m // choose puts its message on the heap, which every publish would pay for
		if to := g.choose(&judged).free; to.box != nil && !g.mustStoreFirst(to, &judged, d) {
			return d.toOutbox(to.box, m, to.terms.Envelope(m))
		}
	}
	waiting := route.Envelope{Retain: m.Retain}
	if e.QoS > 0 {
		waiting.QoS = m.QoS
	}
	return d.toOutbox(&g.queuesFor(waiting.QoS).fresh, m, waiting)
}

// A choice is what the members can do about a message.
type choice struct {
	free    member // is to get it now, if it has a box
	offline member // may receive it, if it has a box
	busy    bool   // a connected one may receive it, and has no room
	barred  bool   // a connected one may not receive it
}

// choose takes turns among the members that have room, and prefers the one with the
// least unacknowledged. So one that hangs is passed over long before its window is full.
func (g *Group) choose(m *route.Message) (c choice) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	var chosen, least, compared int
	for n, first := 0, int(g.turn.Load()); n < len(g.members) && compared < candidates; n++ {
		i := (first + n) % len(g.members)
		each := g.members[i]
		presence := each.box.Presence()
		if !each.box.owner.MayReceive(m) {
			c.barred = c.barred || presence == link.Connected
			continue
		}
		if presence == link.Offline {
			c.offline = each
			continue
		}
		unfinished, ok := each.box.offerRoom()
		if !ok {
			c.busy = true
			continue
		}
		if compared == 0 || unfinished < least {
			c.free, chosen, least = each, i, unfinished
		}
		compared++
		if least == 0 {
			break
		}
	}
	if compared > 0 {
		g.turn.Store(int32(chosen + 1))
	}
	return c
}

// offerRoom returns how many messages a member has yet to finish, and whether it can take another.
func (o *Outbox) offerRoom() (unfinished int, ok bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	ok = o.hasRoom()
	if !ok && o.output != nil && len(o.flying) > 0 {
		o.watchWindow() // what it holds goes to the others if it never answers
	}
	return len(o.flying) + len(o.waiting), ok
}

// hasRoom reports whether a message would be sent at once, or as soon as it is stored.
func (o *Outbox) hasRoom() bool {
	w, l := o.output, o.pool.Limits()
	switch {
	case w == nil, o.abandoned.Load(), w.split, w.roomFor(1) <= 0:
		return false
	case !o.windowHasRoom():
		return false
	case o.resent < len(o.flying), o.replays != nil, o.disk != nil && o.disk.read != o.disk.end:
		return false
	case o.size.bytes > lowMark && o.pool.online.load() > l.MaxQueuedBytes/2:
		return false
	}
	return len(o.flying)+len(o.waiting) < w.Window && o.size.bytes <= l.MaxQueuedBytesPerClient/8
}

// wakeGroups asks for more, if a member has room for it. The caller holds the outbox.
func (o *Outbox) wakeGroups() {
	for _, g := range o.groups {
		if g.backlog.Load() && o.hasRoom() {
			g.wake()
		}
	}
}

func (g *Group) wakeIfBacklog() {
	if g.backlog.Load() {
		g.wake()
	}
}

// wake has the queues looked at, on a goroutine that lasts while members have room. It is safe under any lock.
func (g *Group) wake() {
	g.waking.Lock()
	defer g.waking.Unlock()
	g.backlog.Store(true)
	g.woken = true
	if !g.moving && g.connected.Load() > 0 {
		g.moving = true
		g.pool.working.Go(g.move)
	}
}

func (g *Group) move() {
	for empty := false; g.takeWake(empty); {
		empty = g.handOutAll()
		g.pool.Flush()
	}
}

// takeWake reports whether there has been a wake since the last call, and otherwise ends the moving.
func (g *Group) takeWake(empty bool) bool {
	g.waking.Lock()
	defer g.waking.Unlock()
	if g.woken {
		g.woken = false
		return true
	}
	g.moving = false
	g.backlog.Store(!empty)
	return false
}

func (g *Group) handOutAll() (empty bool) {
	defer g.relieve()
	for _, queue := range g.inOrder() {
		for queue.fetchForGroup() {
			if !g.handOutFirst(queue) {
				return false
			}
		}
		if !queue.drained() {
			return false
		}
	}
	return true
}

// fetchForGroup reports whether a group's queue has its first message in memory, after reading it if need be.
func (o *Outbox) fetchForGroup() bool {
	for {
		o.mu.Lock()
		b := o.disk
		if has := len(o.waiting) > 0; has || b == nil || b.read == b.end {
			o.mu.Unlock()
			return has
		}
		from, end := b.read, b.end
		o.mu.Unlock()
		batch, through, err := o.readStored(from, end)
		if err != nil {
			o.pool.Log.Error("a shared subscription's stored queue cannot be read",
				append(o.owner.Describe(), "error", err)...)
			return false
		}
		o.takeRead(nil, batch, through, true)
	}
}

// handOutFirst moves a queue's first message to a member, in one batch, or reports that it must wait.
func (g *Group) handOutFirst(queue *Outbox) bool {
	first, to, ok := g.takeFirst(queue)
	if !ok {
		return false
	}
	e := to.terms.Envelope(first.message)
	e.QoS = min(to.terms.QoS, first.envelope.QoS)
	e.Retain = to.terms.RetainAsPublished && first.envelope.Retain
	if to.box != nil && first.stored && e.Group != 0 && borrows(to.box, e) && queue.lend(to.box, &first, e) {
		return true
	}
	var r link.Receipt
	d := g.pool.Dispatch()
	if first.stored {
		r.Batch(g.pool.Store).Remove(queue.disk.queue, first.index)
	}
	if to.box == nil {
		queue.noteDrop(stats.GrantWithdrawn, "dropped a queued message that no member may receive", first.message)
	} else {
		d.move(to.box, first.message, e)
	}
	d.Commit(&r)
	queue.mu.Lock()
	defer queue.mu.Unlock()
	queue.relieve()
	return true
}

// takeFirst takes a message out of a queue's memory, unless it must wait. One that no
// connected member may receive must not hold up those behind it, so an offline one gets it for good.
func (g *Group) takeFirst(queue *Outbox) (first delivery, to member, ok bool) {
	queue.mu.Lock()
	defer queue.mu.Unlock()
	if len(queue.waiting) == 0 { // the group has ended
		return first, to, false
	}
	first = queue.waiting[0]
	switch c := g.choose(first.message); {
	case c.free.box != nil:
		to = c.free
	case c.busy || !c.barred:
		return first, to, false
	default:
		to = c.offline
		to.terms.GroupNumber = 0
	}
	queue.waiting = dropFirst(queue.waiting)
	queue.charge(&first, -1)
	return first, to, true
}

// move queues a message that another queue had admitted, and so is not judged by the limits on stored ones again.
func (d *Dispatch) move(o *Outbox, m *route.Message, e route.Envelope) {
	if o.Stores(m, e) {
		d.targets = append(d.targets, target{box: o, message: m.Keep(), envelope: e})
	} else {
		o.send(d, m, e)
	}
}
