package upstream

import "hash/maphash"

// maxEchoes bounds the messages whose second copy is awaited in one overlap.
const maxEchoes = 1 << 20

var echoSeed = maphash.MakeSeed()

// isEcho reports whether a message is a further copy of one that has just come,
// from a broker that delivers one for each subscription.
//
// MQTT 3.1.1 does not say which subscription a message came by, so this counts:
// while n overlap, one in n equal messages is new. Only at the edges of an
// overlap, where a message comes once, can an equal one be taken for its echo.
func (ts *trees) isEcho(topic string, payload []byte) bool {
	var widest *tree
	copies := 0
	ts.over(topic, func(t *tree) {
		if t.live > 0 {
			if copies++; widest == nil {
				widest = t
			}
		}
	})
	if copies < 2 {
		return false
	}
	key := maphash.Comparable(echoSeed, [2]uint64{maphash.String(echoSeed, topic), maphash.Bytes(echoSeed, payload)})
	switch due := widest.echoes[key]; {
	case due > 1:
		widest.echoes[key]--
		return true
	case due == 1:
		delete(widest.echoes, key)
		return true
	case widest.echoes == nil:
		widest.echoes = map[uint64]int{key: copies - 1}
	case len(widest.echoes) < maxEchoes:
		widest.echoes[key] = copies - 1
	}
	return false
}
