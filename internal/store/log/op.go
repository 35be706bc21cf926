package log

import (
	"encoding/binary"
	"errors"
	"hash/crc32"

	"github.com/attesa-mqtt/attesa/internal/base/varint"
)

// An op is the log's unit. Its numbers are part of the format, as are the spaces'.
type opKind byte

const (
	opHeader  opKind = 1 + iota // starts a segment
	opSynced                    // says up to where the log was synced
	opOldest                    // says that the segments before index are not needed
	opPut                       // sets key to value
	opDelete                    // removes key
	opAppend                    // adds value to the queues of entries, or moves it from an older segment
	opRemove                    // takes count entries, of size bytes together, out of queue id from index on
	opDrop                      // empties queue id
	opNext                      // says that queue id has used the indexes before index
	opUnknown                   // stands where damage took ops of which nothing is known
	opSettled                   // says that the consequences of each opUnknown before it are written
	opOutline                   // is a record of an outline, and never stands in a segment

	moreFlag = 0x80 // on the kind: the batch goes on
	lostFlag = 0x40 // on the kind: damage took the value, and zeros stand for it
)

// A Space is a kind of key. The caller chooses them, from 1 up.
type Space byte

// pieceSpace is the log's own.
const pieceSpace Space = 5

// A Key names a value.
type Key struct {
	Space Space
	Name  string
}

type op struct {
	kind    opKind
	more    bool
	lost    bool
	key     Key
	value   Message
	entries []entry
	id      QueueID
	index   uint64
	count   uint64
	size    int64

	// These are known once it is in the log.
	at, length int64
	sharedAt   int64 // the offset of the earlier op that has value.Shared, or 0

	// These are only for one on its way there.
	queue  *Queue
	save   *save // if it has a value, that is the op's
	weight int64 // the bytes that it keeps in memory
}

type entry struct {
	queue *Queue // only on its way to the log
	id    QueueID
	index uint64
	note  []byte
}

// opMemory is about what an op takes in memory, without its data.
const opMemory = 200

func (o *op) ownBytes() int64 {
	n := len(o.key.Name) + len(o.value.Head) + len(o.value.Tail)
	for i := range o.entries {
		n += len(o.entries[i].note)
	}
	return int64(n)
}

func sameSlice(a, b []byte) bool { return len(a) == len(b) && len(a) > 0 && &a[0] == &b[0] }

// An op on disk is a checksum of all the rest, the length of its body, and the body.
const (
	checksumSize = 4
	frameSize    = checksumSize + 4
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// checksum starts from the segment's number, so that blocks which a power cut
// leaves from a removed segment do not pass for new ones.
func checksum(segment uint64, parts ...[]byte) uint32 {
	sum := uint32(segment)
	for _, part := range parts {
		sum = crc32.Update(sum, castagnoli, part)
	}
	return sum
}

// recordLength returns the whole length of the record that data starts with.
func recordLength(data []byte) int64 {
	return frameSize + int64(binary.LittleEndian.Uint32(data[checksumSize:]))
}

func kindOf(record []byte) opKind { return opKind(record[frameSize] &^ (moreFlag | lostFlag)) }

// recordAt returns the record at an offset of data, if it is whole and passes its checksum.
func recordAt(data []byte, segment uint64, at int64) (raw []byte, ok bool) {
	if at+frameSize >= int64(len(data)) {
		return nil, false
	}
	length := recordLength(data[at:])
	if length == frameSize || at+length > int64(len(data)) {
		return nil, false
	}
	raw = data[at : at+length]
	return raw, binary.LittleEndian.Uint32(raw) == checksum(segment, raw[checksumSize:])
}

// encode returns o as it stands in a segment: fields, which is built in scratch, and then data.
func (o *op) encode(scratch []byte, segment uint64, data Message) (fields []byte) {
	out := append(append(scratch[:0], make([]byte, frameSize)...), byte(o.kind))
	if o.more {
		out[frameSize] |= moreFlag
	}
	if o.lost {
		out[frameSize] |= lostFlag
	}
	switch o.kind {
	case opPut, opDelete:
		out = append(out, byte(o.key.Space))
		out = append(appendNumbers(out, uint64(len(o.key.Name))), o.key.Name...)
	case opAppend:
		out = appendNumbers(out, uint64(len(o.entries)))
		for i := range o.entries {
			e := &o.entries[i]
			out = append(appendNumbers(out, uint64(e.id), e.index, uint64(len(e.note))), e.note...)
		}
		out = appendNumbers(out, uint64(o.sharedAt), uint64(len(o.value.Head)), uint64(len(o.value.Shared)))
	case opRemove:
		out = appendNumbers(out, uint64(o.id), o.index, o.count, uint64(o.size))
	case opDrop:
		out = appendNumbers(out, uint64(o.id))
	case opNext:
		out = appendNumbers(out, uint64(o.id), o.index)
	case opOldest:
		out = appendNumbers(out, o.index)
	}
	binary.LittleEndian.PutUint32(out[checksumSize:], uint32(int64(len(out)-frameSize)+data.size()))
	binary.LittleEndian.PutUint32(out, checksum(segment, out[checksumSize:], data.Head, data.Shared, data.Tail))
	return out
}

func appendNumbers(out []byte, numbers ...uint64) []byte {
	for _, n := range numbers {
		out = binary.AppendUvarint(out, n)
	}
	return out
}

// errBroken is for bytes that are not an op: torn, damaged or missing.
var errBroken = errors.New("a record is cut short or fails its checksum")

// decode reads an op's body. Its slices are then parts of body, and a shared
// part that stands in another op is nil, with its length in size.
func (o *op) decode(body []byte) error {
	*o = op{
		kind:    opKind(body[0] &^ (moreFlag | lostFlag)),
		more:    body[0]&moreFlag != 0,
		lost:    body[0]&lostFlag != 0,
		entries: o.entries[:0],
	}
	in := varint.Reader{Rest: body[1:]}
	switch o.kind {
	case opHeader, opSynced, opUnknown, opSettled:
		o.value.Shared = in.Rest
	case opPut, opDelete:
		o.key = Key{Space(in.Number()), string(in.Counted())}
		o.value.Shared = in.Rest
	case opAppend:
		for n := in.Number(); n > 0 && !in.Short; n-- {
			e := entry{id: QueueID(in.Number()), index: in.Number(), note: in.Counted()}
			o.entries = append(o.entries, e)
		}
		sharedAt, head, shared := in.Size(), in.Number(), in.Size()
		o.sharedAt, o.value.Head = sharedAt, in.Bytes(head)
		if sharedAt == 0 {
			o.value.Shared = in.Bytes(uint64(shared))
		} else {
			o.size = shared
		}
		o.value.Tail = in.Rest
	case opRemove:
		o.id, o.index, o.count, o.size = QueueID(in.Number()), in.Number(), in.Number(), in.Size()
	case opDrop:
		o.id = QueueID(in.Number())
	case opNext:
		o.id, o.index = QueueID(in.Number()), in.Number()
	case opOldest:
		o.index = in.Number()
	default:
		return errBroken
	}
	if in.Short {
		return errBroken
	}
	return nil
}

// sharedSize returns the length of an append's shared part, wherever that is.
func (o *op) sharedSize() int64 { return max(o.size, int64(len(o.value.Shared))) }
