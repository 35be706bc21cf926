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
}

type remembered struct {
	digest  uint64
	number  int64 // from 1
	at      time.Time
	id      uint16
	earlier bool // it came on an earlier connection
}

// note takes a message above QoS 0, and reports whether it has been published here already.
func (r *repeats) note(m *mqttconn.Message) (repeated bool) {
	digest := digestOf(m)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.count++
	before := &r.latest[m.ID%rememberedArrivals]
	if before.id == m.ID && !before.earlier && !m.Duplicate && r.count-before.number < rememberedArrivals {
		r.reusesIDs = true
	}
	repeated = m.Duplicate && before.earlier && before.id == m.ID && before.digest == digest
	*before = remembered{digest: digest, number: r.count, at: time.Now(), id: m.ID}
	return repeated && !r.reusesIDs
}

// forget lets a message be published again.
func (r *repeats) forget(id uint16) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.latest[id%rememberedArrivals] = remembered{}
}

// endConnection keeps the messages whose acknowledgements may not have arrived. Those
// of older ones have, or the connection would have been given up sooner. It returns
// them for [repeats.recall]: the packet id of each in two bytes, and its digest in eight.
func (r *repeats) endConnection(inDoubt time.Duration) (kept []byte) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.latest {
		m := &r.latest[i]
		if !m.earlier && time.Since(m.at) > inDoubt {
			*m = remembered{}
		}
		m.earlier = true
		if m.id != 0 && !r.reusesIDs {
			kept = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint16(kept, m.id), m.digest)
		}
	}
	return kept
}

// recall takes what the last connection of an earlier run has left.
func (r *repeats) recall(kept []byte) {
	const size = 2 + 8
	for ; len(kept) >= size; kept = kept[size:] {
		id := binary.BigEndian.Uint16(kept)
		r.latest[id%rememberedArrivals] = remembered{id: id, digest: binary.BigEndian.Uint64(kept[2:]), earlier: true}
	}
}

// forgetEarlier says that all that the far broker would send again has come.
func (r *repeats) forgetEarlier() {
	r.mu.Lock()
	defer r.mu.Unlock()
	for i := range r.latest {
		if r.latest[i].earlier {
			r.latest[i] = remembered{}
		}
	}
}
