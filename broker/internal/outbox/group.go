package outbox

// This file is a shared subscription's members and queues. A message goes straight
// to a member that has room. Otherwise it waits here, and belongs to none of them.

import (
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/attesa-mqtt/attesa/broker/internal/route"
	"github.com/attesa-mqtt/attesa/broker/internal/saved"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// A Group is those who subscribe to one $share/GROUP/FILTER.
type Group struct {
	pool   *Pool
	name   string
	number uint32

	memory queues
	stored atomic.Pointer[queues] // nil until a stored session joins

	connected, lasting atomic.Int32 // members that have a connection; and those that are stored
	backlog            atomic.Bool  // its queues may hold something
	turn               atomic.Int32

	mu      sync.RWMutex // comes after the lock of a group's queue, and before a member's
	members []member

	waking        sync.Mutex // no lock is taken under it
	moving, woken bool
}

// queues are outboxes that are never opened. What members have given back goes out first.
type queues struct{ returned, fresh Outbox }

type member struct {
	box   *Outbox
	terms route.Terms
}

// groups are a pool's.
type groups struct {
	byNumber sync.Map // of uint32 to *Group

	mu     sync.Mutex
	byName map[string]*Group
	kept   map[store.QueueID]*store.Queue // from the store, until their members have joined
}

// groupOwner is the [Owner] of a group's queues. Only members send, and so only they judge.
type groupOwner struct{ name string }

func (g *groupOwner) Describe() []any                             { return []any{"subscription", g.name} }
func (*groupOwner) MayReceive(*route.Message) bool                { return false }
func (*groupOwner) Substitute(*route.Message, int) *route.Message { return nil }

func (p *Pool) group(number uint32) *Group {
	found, _ := p.groups.byNumber.Load(number)
	g, _ := found.(*Group)
	return g
}

// RestoreGroups takes the groups' queues out of those that the store had. Once all
// stored sessions have joined, done drops the queues of groups that have no member.
func (p *Pool) RestoreGroups(all map[store.QueueID]*store.Queue) (done func()) {
	kept := map[store.QueueID]*store.Queue{}
	for id, queue := range all {
		if saved.IsGroupQueue(id) {
			kept[id] = queue
			delete(all, id)
		}
	}
	p.groups.kept = kept
	return func() {
		for _, queue := range kept {
			p.Change(func(b *store.Batch) { b.Drop(queue) })
		}
		p.groups.kept = nil
	}
}

// Join makes o a member of the group of that name, or changes its terms, and sets
// terms.GroupNumber. A group that is new takes the number from there, if there is one.
func (p *Pool) Join(name string, o *Outbox, terms *route.Terms) {
	p.groups.mu.Lock()
	defer p.groups.mu.Unlock()
	g := p.groups.byName[name]
	if g == nil {
		g = p.newGroup(strings.Clone(name), terms.GroupNumber)
	}
	terms.GroupNumber = g.number
	if o.Stored() && g.stored.Load() == nil {
		g.openStored()
	}
	o.mu.Lock()
	again := slices.Contains(o.groups, g)
	if !again {
		o.groups = append(o.groups, g)
		g.count(o, 1)
	}
	o.mu.Unlock()

	g.mu.Lock()
	if again {
		g.members[g.placeOf(o)].terms = *terms
	} else {
		g.members = append(g.members, member{o, *terms})
	}
	g.mu.Unlock()
	g.wakeIfBacklog()
}

// newGroup picks numbers at random, so that one which is still in a stored queue
// after its group has ended does not name another.
func (p *Pool) newGroup(name string, number uint32) *Group {
	for number == 0 || p.group(number) != nil {
		number = rand.Uint32()
	}
	g := &Group{pool: p, name: name, number: number}
	g.initQueues(&g.memory, true)
	if p.groups.byName == nil {
		p.groups.byName = map[string]*Group{}
	}
	p.groups.byName[name] = g
	p.groups.byNumber.Store(number, g)
	return g
}

func (g *Group) initQueues(q *queues, keepQoS0 bool) {
	owner := &groupOwner{g.name}
	for _, o := range []*Outbox{&q.returned, &q.fresh} {
		g.pool.Init(o, owner, keepQoS0)
		o.group = g
	}
}

func (g *Group) openStored() {
	q := new(queues)
	g.initQueues(q, false)
	returned, fresh := saved.GroupQueues(g.number)
	for id, o := range map[store.QueueID]*Outbox{returned: &q.returned, fresh: &q.fresh} {
		queue := g.pool.groups.kept[id]
		if queue == nil {
			queue = g.pool.Store.NewQueue(id)
		} else {
			delete(g.pool.groups.kept, id)
			g.backlog.Store(true)
		}
		o.Store(0, queue)
	}
	g.stored.Store(q)
}

// count adds or removes a member, whose lock the caller holds.
func (g *Group) count(o *Outbox, change int32) {
	if o.output != nil {
		g.connected.Add(change)
	}
	if o.Stored() {
		g.lasting.Add(change)
	}
}

func (g *Group) placeOf(o *Outbox) int {
	return slices.IndexFunc(g.members, func(m member) bool { return m.box == o })
}

// Leave takes o out of the group with that number, which may be 0 for none. What
// o has been given stays with it for as long as it is connected. A group ends with its last member.
func (p *Pool) Leave(number uint32, o *Outbox) {
	g := p.group(number)
	if g == nil {
		return
	}
	p.groups.mu.Lock()
	defer p.groups.mu.Unlock()
	g.mu.Lock()
	i := g.placeOf(o)
	g.members = slices.Delete(g.members, i, i+1)
	left := len(g.members)
	g.mu.Unlock()

	o.mu.Lock()
	o.groups = slices.DeleteFunc(o.groups, func(other *Group) bool { return other == g })
	g.count(o, -1)
	o.mu.Unlock()
	if left > 0 {
		g.wakeIfBacklog() // its first message may have been for o alone
		return
	}
	delete(p.groups.byName, g.name)
	p.groups.byNumber.Delete(number)
	for _, queue := range g.inOrder() {
		queue.Discard(true)
	}
}

// inOrder returns the queues in the order in which they are emptied.
func (g *Group) inOrder() []*Outbox {
	if stored := g.stored.Load(); stored != nil {
		return []*Outbox{&stored.returned, &g.memory.returned, &g.memory.fresh, &stored.fresh}
	}
	return []*Outbox{&g.memory.returned, &g.memory.fresh}
}

// queuesFor returns where a message waits: in the store if a member would keep it there.
func (g *Group) queuesFor(qos byte) *queues {
	if qos > 0 && g.lasting.Load() > 0 {
		return g.stored.Load()
	}
	return &g.memory
}
