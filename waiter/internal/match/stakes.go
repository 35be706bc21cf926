package match

import "strings"

// Stakes list, for each class, the waits that must be given its next message even
// if that fails their tests: those whose clock it would stop, for example. Every
// other wait can be left to an index of tests. The zero value is empty.
type Stakes struct {
	first map[string]stake // by topic
	all   []stakeLinks     // 0 is not used
	free  stake            // chained by next
}

// A stake is one entry of the [Stakes], or 0 for none.
type stake int32

type stakeLinks struct {
	prev, next stake // in a ring, oldest first
	owner      int32
}

// stakeBytes is the memory of a stake in a class that has no other.
const stakeBytes = 64

// Len returns the number of classes in which there is a stake.
func (s *Stakes) Len() int { return len(s.first) }

// Each visits the owners that have a stake in a topic, some perhaps more than once.
func (s *Stakes) Each(topic string, visit func(owner int32)) {
	first := s.first[topic]
	for n := first; n != 0; {
		visit(s.all[n].owner)
		n = s.all[n].next
		if n == first {
			return
		}
	}
}

// topicOf returns a topic that every message about a subject has.
func topicOf(subject string) string {
	topic, _, _ := strings.Cut(subject, "\x00")
	return topic
}

func (s *Stakes) add(topic string, owner int32) stake {
	if s.first == nil {
		s.first, s.all = map[string]stake{}, make([]stakeLinks, 1)
	}
	n := s.free
	if n == 0 {
		n = stake(len(s.all))
		s.all = append(s.all, stakeLinks{})
	}
	s.free = s.all[n].next
	first := s.first[topic]
	if first == 0 {
		s.first[topic] = n
		s.all[n] = stakeLinks{n, n, owner}
		return n
	}
	last := s.all[first].prev
	s.all[n] = stakeLinks{last, first, owner}
	s.all[last].next, s.all[first].prev = n, n
	return n
}

func (s *Stakes) remove(topic string, n stake) {
	gone := s.all[n]
	s.all[gone.prev].next, s.all[gone.next].prev = gone.next, gone.prev
	if gone.next == n {
		delete(s.first, topic)
	} else if s.first[topic] == n {
		s.first[topic] = gone.next
	}
	s.all[n].next = s.free
	s.free = n
	const worthKeeping = 1024
	if len(s.first) == 0 && len(s.all) > worthKeeping {
		*s = Stakes{}
	}
}

// Enter has a condition that [MindsFailures] keep its stakes in s, before it is
// given any message.
func (w *Matcher) Enter(condition int, s *Stakes, owner int32) {
	t := w.tracker(condition)
	t.stakes, t.owner = s, owner
}

// setStake takes or gives up the stake in a subject.
func (t *tracker) setStake(held *stake, name string, wanted bool) {
	switch {
	case t.stakes == nil:
	case wanted && *held == 0:
		*held = t.stakes.add(topicOf(name), t.owner)
		t.staked++
	case !wanted && *held != 0:
		t.stakes.remove(topicOf(name), *held)
		*held = 0
		t.staked--
	}
}

// release gives up every stake of a tracker that is no longer needed.
func (t *tracker) release() {
	if t == nil || t.staked == 0 {
		return
	}
	for n := range t.all {
		t.setStake(&t.all[n].stake, t.all[n].name, false)
	}
	t.forgetFields(func(string) bool { return true })
}
