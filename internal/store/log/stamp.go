package log

import (
	"bytes"
	"encoding/binary"
	"iter"
)

// A position is a place in the log.
type position struct {
	segment uint64
	offset  int64
}

func (p position) before(q position) bool {
	return p.segment < q.segment || p.segment == q.segment && p.offset < q.offset
}

func later(p, q position) position {
	if p.before(q) {
		return q
	}
	return p
}

// A stamp is the value of a header, of opSynced and of the checkpoint. Its salt
// is the same throughout one store and secret, so no payload can pass for one.
type stamp struct {
	salt salt
	position
}

type salt [8]byte

const stampSize = 24

func (s stamp) encode() []byte {
	order := binary.LittleEndian
	return order.AppendUint64(order.AppendUint64(s.salt[:], s.segment), uint64(s.offset))
}

func decodeStamp(value []byte) (s stamp, ok bool) {
	if len(value) != stampSize {
		return s, false
	}
	order := binary.LittleEndian
	return stamp{salt(value), position{order.Uint64(value[8:]), int64(order.Uint64(value[16:]))}}, true
}

// stampOpSize is the whole length of an op whose value is a stamp.
const stampOpSize = frameSize + 1 + stampSize

func stampOp(kind opKind, segment uint64, s stamp) []byte {
	o := op{kind: kind, value: Message{Shared: s.encode()}}
	return append(o.encode(nil, segment, o.value), o.value.Shared...)
}

// decodeStampOp undoes stampOp, for data that starts with one.
func decodeStampOp(kind opKind, segment uint64, data []byte) (s stamp, ok bool) {
	if len(data) < stampOpSize {
		return s, false
	}
	s, _ = decodeStamp(data[frameSize+1 : stampOpSize])
	return s, string(stampOp(kind, segment, s)) == string(data[:stampOpSize])
}

// stampedRecords finds the records of a kind that start with a stamp, and their
// offsets, however much of data is broken.
func stampedRecords(data []byte, segment uint64, s salt, kind opKind) iter.Seq2[int64, []byte] {
	const saltAt = frameSize + 1
	return func(yield func(int64, []byte) bool) {
		for at := 0; at+stampOpSize <= len(data); {
			i := bytes.Index(data[at+saltAt:], s[:])
			if i < 0 {
				return
			}
			at += i
			raw, ok := recordAt(data, segment, int64(at))
			if !ok || kindOf(raw) != kind || len(raw) < stampOpSize {
				at++
				continue
			}
			if !yield(int64(at), raw) {
				return
			}
			at += len(raw)
		}
	}
}
