package subscriptions

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A model is a broker that carries out orders late, answers later, and delivers
// a copy for each subscription. Its steps come in any order that a real one allows.
type model struct {
	*testing.T
	Set
	random   *rand.Rand
	held     map[string]bool
	orders   []func()
	arrivals []func() // messages and marks
	subacks  []func() // handled apart from messages
	needs    map[*Need]*Tree
	armed    map[*Need]bool
	offered  map[int]int
}

func (m *model) Join(t *Tree) {
	filter := t.Filter()
	m.orders = append(m.orders, func() {
		granted := m.random.IntN(10) > 0
		if granted {
			m.held[filter] = true
		}
		m.subacks = append(m.subacks, func() {
			for _, n := range t.Stranded() {
				if !granted {
					m.release(n)
				}
			}
			m.Joined(t, granted)
		})
	})
}

func (m *model) Leave(t *Tree) {
	filter := t.Filter()
	if m.leavesPartly && t.level != exactly {
		m.Fatalf("left %s on a broker that leaves trees only partly", filter)
	}
	m.orders = append(m.orders, func() {
		delete(m.held, filter)
		m.arrivals = append(m.arrivals, func() { m.Left(t) })
	})
}

func (m *model) release(n *Need) {
	m.remove(m.needs[n], n)
	delete(m.needs, n)
	delete(m.armed, n)
}

func (m *model) topic() string {
	levels := make([]string, 1+m.random.IntN(3))
	for i := range levels {
		levels[i] = string(rune('a' + m.random.IntN(2)))
	}
	return strings.Join(levels, "/")
}

func filterOf(topics string) class.Filter {
	f, _ := class.FromTopicFilter(topics)
	return f
}

func (m *model) publish(id int) {
	topic, copies := m.topic(), 0
	for filter := range m.held {
		if filterOf(filter).Overlaps(filterOf(topic)) {
			copies++
			m.arrivals = append(m.arrivals, func() {
				if m.IsEcho(topic, fmt.Append(nil, id)) {
					return
				}
				m.offered[id]++
				if m.offered[id] > 1 {
					m.Fatalf("a message on %s was offered twice", topic)
				}
			})
		}
	}
	for n := range m.armed {
		if copies == 0 && filterOf(m.needs[n].Filter()).Overlaps(filterOf(topic)) {
			m.Fatalf("a message on %s missed an armed wait", topic)
		}
	}
	m.arrivals = append(m.arrivals, func() {
		if copies > 0 && m.offered[id] == 0 {
			m.Fatalf("a message on %s was taken for an echo", topic)
		}
	})
}

func step(queue *[]func()) bool {
	if len(*queue) == 0 {
		return false
	}
	do := (*queue)[0]
	*queue = (*queue)[1:]
	do()
	return true
}

func (m *model) settle() {
	for busy := true; busy; {
		busy = step(&m.orders) || step(&m.subacks) || step(&m.arrivals)
	}
	widest := map[string]bool{}
	m.root.each(func(t *Tree) {
		if t.isNeeded() && !t.parent.within((*Tree).isNeeded) {
			widest[t.Filter()] = true
		}
	})
	if !maps.Equal(m.held, widest) {
		m.Fatalf("holds %v, want %v", m.held, widest)
	}
	m.root.each(func(t *Tree) {
		if t.echoes != nil {
			m.Fatalf("%s still awaits echoes", t.Filter())
		}
	})
}

func TestTreesMissNothingRepeatNothingAndEndDisjoint(t *testing.T) {
	for seed := range uint64(400) {
		m := &model{
			T: t, random: rand.New(rand.NewPCG(seed, 0)),
			held: map[string]bool{}, needs: map[*Need]*Tree{}, armed: map[*Need]bool{}, offered: map[int]int{},
		}
		m.Connect(m, seed%4 == 0)
		var made []*Need
		for i := range 400 {
			switch choice := m.random.IntN(16); {
			case choice == 0:
				n := &Need{User: fmt.Sprint(i % 3)}
				made = append(made, n)
				m.needs[n] = m.at(pathOf(filterOf(m.topic() + []string{"", "/#", "/+/x"}[m.random.IntN(3)])))
				m.add(m.needs[n], n)
			case choice == 1 && len(made) > 0:
				if n := made[m.random.IntN(len(made))]; m.needs[n] != nil {
					m.release(n)
				}
			case choice < 4:
				step(&m.orders)
			case choice < 6:
				m.random.Shuffle(len(m.subacks), reflect.Swapper(m.subacks))
				step(&m.subacks)
			case choice < 9:
				m.publish(i)
			default:
				step(&m.arrivals)
			}
			made = slices.DeleteFunc(made, func(n *Need) bool { return m.needs[n] == nil })
			for n, at := range m.needs {
				if at.within((*Tree).isHeld) {
					m.armed[n] = true
				}
			}
		}
		m.settle()
		for n := range m.needs {
			m.release(n)
		}
		m.settle()
		if len(m.root.children) > m.pinned || m.needed != 0 {
			t.Fatalf("seed %d: %d trees are left, %d needed", seed, len(m.root.children), m.needed)
		}
		pinned := 0
		for user, s := range m.shares {
			pinned += s.pinned
			if len(s.needs) > 0 || s.joining != 0 {
				t.Fatalf("seed %d: user %s is left with %+v", seed, user, *s)
			}
		}
		if pinned != m.pinned {
			t.Fatalf("seed %d: the users have %d of %d pinned trees", seed, pinned, m.pinned)
		}
	}
}

func TestEqualMessagesInsideAnOverlapAreEachOfferedOnce(t *testing.T) {
	var set Set
	set.at([]string{"a"}).count(0, +1)
	set.at([]string{"a", "b"}).count(0, +1)
	offered := 0
	for range 2 * 5 {
		if !set.IsEcho("a/b", []byte("pulse")) {
			offered++
		}
	}
	if offered != 5 {
		t.Fatalf("offered %d of 5 pulses", offered)
	}
}
