package route

import (
	"cmp"
	"maps"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

type reader struct{ presence link.Presence }

func (r *reader) Presence() link.Presence { return r.presence }

type subscription = Subscription[*reader]

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func filter(text string) class.Filter { return must(class.FromTopicFilter(text)) }

func topic(text string) class.Class { return must(class.FromTopic(text)) }

func everyone(*subscription) bool { return true }

// levels sort on both sides of "/", and include the empty one.
var levels = []string{"a", "a!", "a0", "b", "", "$x"}

func randomTopic(chance *rand.Rand) string { return randomPath(chance, levels) }

func randomFilter(chance *rand.Rand) string {
	path := randomPath(chance, append([]string{"+", "+", "#", "#"}, levels...))
	if before, _, found := strings.Cut(path, "#"); found {
		return before + "#"
	}
	return path
}

func randomPath(chance *rand.Rand, from []string) string {
	path := make([]string, 1+chance.IntN(3))
	for i := range path {
		path[i] = from[chance.IntN(len(from))]
	}
	return cmp.Or(strings.Join(path, "/"), "a")
}

// matches is MQTT's rule, written as plainly as it can be.
func matches(filter, topic string) bool {
	if topic[0] == '$' && (filter[0] == '+' || filter[0] == '#') {
		return false
	}
	wanted, found := strings.Split(filter, "/"), strings.Split(topic, "/")
	for i, level := range wanted {
		if level == "#" {
			return true
		}
		if i == len(found) || level != "+" && level != found[i] {
			return false
		}
	}
	return len(wanted) == len(found)
}

func TestSubscriptionsAgreeWithAPlainList(t *testing.T) {
	type key struct {
		reader *reader
		filter string
	}
	for seed := range uint64(20) {
		chance := rand.New(rand.NewPCG(seed, 0))
		readers := []*reader{{link.Connected}, {link.Connected}, {link.Offline}, {link.Offline}}
		var x Subscriptions[*reader]
		list := map[key]*subscription{}
		entitled := func(sub *subscription) bool { return !sub.NoLocal }
		for step := range 400 {
			k := key{readers[chance.IntN(len(readers))], randomFilter(chance)}
			if old := list[k]; old != nil && chance.IntN(3) > 0 {
				x.Remove(old)
				delete(list, k)
			} else {
				list[k] = &subscription{Subscriber: k.reader,
					Filter:  filter(k.filter),
					NoLocal: chance.IntN(5) == 0,
					Terms: Terms{
						SubscriptionIDs:   []byte{byte(step)},
						QoS:               byte(chance.IntN(3)),
						RetainAsPublished: chance.IntN(4) == 0,
						Exact:             !strings.ContainsAny(k.filter, "+#"),
					}}
				x.Add(list[k], old)
			}

			name, audience := randomTopic(chance), link.Gone
			got, want := map[*reader]Terms{}, map[*reader]Terms{}
			x.Each(topic(name), entitled, func(r *reader, terms Terms) {
				if _, again := got[r]; again {
					t.Fatalf("seed %d: a subscriber gets %q twice", seed, name)
				}
				terms.SubscriptionIDs = slices.Sorted(slices.Values(terms.SubscriptionIDs))
				got[r] = terms
			})
			for other, sub := range list {
				if so := want[other.reader]; matches(other.filter, name) && entitled(sub) {
					want[other.reader] = Terms{
						SubscriptionIDs: slices.Sorted(
							slices.Values(append(so.SubscriptionIDs, sub.SubscriptionIDs...))),
						QoS:               max(so.QoS, sub.QoS),
						RetainAsPublished: so.RetainAsPublished || sub.RetainAsPublished, Exact: so.Exact || sub.Exact,
					}
				}
				if other.filter == k.filter && audience != link.Connected {
					audience = other.reader.presence
				}
			}
			if !maps.EqualFunc(got, want, func(a, b Terms) bool { return reflect.DeepEqual(a, b) }) {
				t.Fatalf("seed %d: %q goes to %v, want %v", seed, name, got, want)
			}
			if got := x.Audience(filter(k.filter), anyone); got != audience {
				t.Fatalf("seed %d: the audience of %q is %v, want %v", seed, k.filter, got, audience)
			}
		}
		for _, sub := range list {
			x.Remove(sub)
		}
		if x.Levels() != 0 {
			t.Fatalf("seed %d: %d levels outlast their subscriptions", seed, x.Levels())
		}
	}
}

func TestAGroupTakesTurnsAmongItsBestMembers(t *testing.T) {
	var x Subscriptions[*reader]
	join := func(group string, presence link.Presence) *subscription {
		sub := &subscription{Subscriber: &reader{presence}, Filter: filter("jobs/#"), Group: group}
		x.Add(sub, nil)
		return sub
	}
	expect := func(when string, entitled func(*subscription) bool, want map[*subscription]int) {
		t.Helper()
		got := map[*reader]int{}
		for range 12 {
			x.Each(topic("jobs/1"), entitled, func(r *reader, _ Terms) { got[r]++ })
		}
		for sub, n := range want {
			if got[sub.Subscriber] != n || len(got) != len(want) {
				t.Fatalf("%s, 12 messages went to %v; want %d for %p, and %d readers",
					when, got, n, sub.Subscriber, len(want))
			}
		}
	}
	a := join("g", link.Connected)
	b := join("g", link.Connected)
	other := join("h", link.Connected)
	plain := join("", link.Connected)
	expect("with all connected", everyone, map[*subscription]int{a: 6, b: 6, other: 12, plain: 12})
	x.Remove(other)
	x.Remove(plain)
	expect("with one not entitled", func(sub *subscription) bool { return sub != b }, map[*subscription]int{a: 12})
	a.Subscriber.presence = link.Offline
	expect("with one offline", everyone, map[*subscription]int{b: 12})
	b.Subscriber.presence = link.Gone
	expect("with the other ending", everyone, map[*subscription]int{a: 12})

	for _, step := range []struct {
		change func()
		want   link.Presence
	}{
		{func() {}, link.Offline},
		{func() { a.Subscriber.presence = link.Connected }, link.Connected},
		{func() { x.Remove(a); x.Remove(b) }, link.Gone},
	} {
		step.change()
		if got := x.Audience(filter("jobs/#"), anyone); got != step.want {
			t.Errorf("the audience is %v, want %v", got, step.want)
		}
	}
}

func anyone[S any](S) bool { return true }
