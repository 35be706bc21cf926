package bridge

import (
	"encoding/binary"
	"hash/crc32"
	"sync"
	"time"

	"github.com/attesa-mqtt/attesa/internal/mqttconn"
)

// rememberedArrivals is twice what the far broker may leave unacknowledged.
const rememberedArrivals = 2048

// digestOf is the same in every run.
func digestOf(m *mqttconn.Message) uint64 {
	return uint64(crc32.ChecksumIEEE([]byte(m.Topic)))<<32 | uint64(crc32.ChecksumIEEE(m.Payload))
}

// repeats knows a message that the far broker sends again because its acknowledgement
// was lost. Published a second time, it could end a wait that began after it.
type repeats struct {
	mu        sync.Mutex
	latest    [rememberedArrivals]remembered // by packet id
	count     int64
	reusesIDs bool // the far broker does so soon, so that a new message could pass for a repeat
	complete  bool // no message that an earlier run has published can come again unrecognised
}

type remembered struct {
	digest  uint64
	number  int64 // from 1
	at      time.Time
	id      uint16
	earlier bool // it came on an earlier connection
}

// A recognition says whether a message has been published here already.
type recognition uint8

const (
	fresh recognition = iota
	repeated
	maybeRepeated // it was sent before, perhaps to a run that has crashed
)

// note takes a message above QoS 0. arrival is what [repeats.recall] needs of it, or nil if that would mislead.
func (r *repeats) note(m *mqttconn.Message) (_ recognition, arrival []byte) {
	digest := digestOf(m)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	before := &r.latest[m.ID%rememberedArrivals]
	if before.id == m.ID && !before.earlier && !m.Duplicate && r.count-before.number < rememberedArrivals {
		r.reusesIDs = true
	}
	known := m.Duplicate && before.earlier && before.id == m.ID && before.digest == digest
	*before = remembered{digest: digest, number: r.count, at: time.Now(), id: m.ID}
	if !r.reusesIDs {
		arrival = before.appendTo(nil)
	}
	switch {
	case known && !r.reusesIDs:
		return repeated, arrival
	case m.Duplicate && !r.complete:
		return maybeRepeated, arrival
	}
	return fresh, arrival
}

// appendTo adds the packet id in two bytes, and the digest in eight.
func (m *remembered) appendTo(out []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(out, m.id), m.digest)
}

// forget lets a message be published again.
func (r *repeats) forget(id uint16) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest[id%rememberedArrivals] = remembered{}
}

// endConnection keeps the messages whose acknowledgements may not have arrived. Those
// of older ones have, or the connection would have been given up sooner. It returns
// them for [repeats.recall], and whether they are all.
func (r *repeats) endConnection(inDoubt time.Duration) (kept []byte, complete bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.latest {
		m := &r.latest[i]
		if !m.earlier && time.Since(m.at) > inDoubt {
			*m = remembered{}
		}
		m.earlier = true
		if m.id != 0 && !r.reusesIDs {
			kept = m.appendTo(kept)
		}
	}
	return kept, r.complete
}

// recall takes what the last connection of an earlier run has left.
func (r *repeats) recall(kept []byte, complete bool) {
	const size = 2 + 8
	r.complete = complete
	for ; len(kept) >= size; kept = kept[size:] {
		id := binary.BigEndian.Uint16(kept)
		r.latest[id%rememberedArrivals] = remembered{id: id, digest: binary.BigEndian.Uint64(kept[2:]), earlier: true}
	}
}

// forgetEarlier says that all that the far broker would send again has come.
func (r *repeats) forgetEarlier() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.complete = true
	for i := range r.latest {
		if r.latest[i].earlier {
			r.latest[i] = remembered{}
		}
	}
}
