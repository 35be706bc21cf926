package subscriptions

import "hash/maphash"

// maxEchoes bounds the messages whose second copy is awaited in one overlap.
const maxEchoes = 1 << 20

var echoSeed = maphash.MakeSeed()

// IsEcho reports whether a message is a further copy of one that has just come,
// from a broker that delivers one for each subscription.
//
// MQTT 3.1.1 does not say which subscription a message came by, so this counts:
// while n overlap, one in n equal messages is new. Only at the edges of an
// overlap, where a message comes once, can an equal one be taken for its echo.
func (set *Set) IsEcho(topic string, payload []byte) bool {
	overlap := set.appendLive(make([]*Tree, 0, 4), topic)
	if len(overlap) < 2 {
		return false
	}
	// Each tree keeps the count, so that it lasts just as long as two of them do.
	key := maphash.Comparable(echoSeed, [2]uint64{maphash.String(echoSeed, topic), maphash.Bytes(echoSeed, payload)})
	witnesses := 0
	for _, t := range overlap {
		if t.echoes[key] > 0 {
			witnesses++
		}
	}
	isEcho := witnesses >= 2
	for _, t := range overlap {
		if isEcho {
			t.expect(key, t.echoes[key]-1)
		} else {
			t.expect(key, len(overlap)-1)
		}
	}
	return isEcho
}

// appendLive adds the trees by which a topic may arrive, widest first.
func (set *Set) appendLive(live []*Tree, topic string) []*Tree {
	set.over(topic, func(t *Tree) {
		if t.live > 0 {
			live = append(live, t)
		}
	})
	return live
}

func (t *Tree) expect(key uint64, echoes int) {
	switch {
	case echoes <= 0:
		delete(t.echoes, key)
	case t.echoes == nil:
		t.echoes = map[uint64]int{key: echoes}
	case len(t.echoes) < maxEchoes || t.echoes[key] > 0:
		t.echoes[key] = echoes
	}
}

// forgetEchoes lets go of the counts of a tree that overlaps no other.
func (t *Tree) forgetEchoes() {
	if t.live == 0 || !t.Overlaps() {
		t.echoes = nil
	}
}
