package log

import (
	"encoding/binary"
	"os"

	"github.com/attesa-mqtt/attesa/internal/base/varint"
)

// Beside each segment stands its outline, a file that repeats the start of each
// op: enough to say where the op ends and which key or entries it changed. Being
// in other pages of the disk, it outlasts damage to the segment. It is never
// synced while the log runs, since a start can make it again from the segment.
//
// An outline is a row of opOutline records. Each has a stamp of how far the log was
// synced, the range of the segment that it covers, and each op's start after its length.

const (
	// maxRepeated is the size up to which an outline repeats a put whole.
	maxRepeated = 1 << 10
	// maxRepeatedBusy is the same for a value in [Dir.Busy].
	maxRepeatedBusy = 64
)

// repeatedBytes returns how much of an op, which has that much data, its outline has.
func (d *Dir) repeatedBytes(o *op, length, data int64) int64 {
	if length > maxRepeated && o.kind == opPut && d.Vital != nil && d.Vital(o.key) {
		return length
	}
	isBusy := o.kind == opPut && o.key.Space == d.Busy
	if o.kind == opAppend || o.kind == opUnknown || length > maxRepeated || isBusy && data > maxRepeatedBusy {
		return length - data
	}
	return length
}

// An outliner writes the outline of the last segment. A nil one does nothing.
type outliner struct {
	dir     *Dir
	segment uint64
	file    File  // nil until the first write
	size    int64 // of the file
	from    int64 // the offset in the segment of the first op in pending
	pending []byte
	synced  stamp
	record  []byte
}

// add takes an op as [op.encode] made it.
func (u *outliner) add(o *op, fields []byte, data Message) {
	if u == nil {
		return
	}
	n := u.dir.repeatedBytes(o, o.length, data.size())
	u.pending = append(binary.AppendUvarint(u.pending, uint64(n)), fields...)
	if n == o.length {
		u.pending = append(append(append(u.pending, data.Head...), data.Shared...), data.Tail...)
	}
}

// length returns what can be given to cut.
func (u *outliner) length() int {
	if u == nil {
		return 0
	}
	return len(u.pending)
}

// cut forgets the ops that were added since the outline had this length.
func (u *outliner) cut(length int) {
	if u != nil {
		u.pending = u.pending[:length]
	}
}

// flush writes what is pending, which ends at this offset of the segment. If that
// fails, the outline has a hole until the next start.
func (u *outliner) flush(to int64) {
	if u == nil {
		return
	}
	u.record = outlineRecord(u.record, u.segment, u.synced, span{u.from, to}, u.pending)
	if u.write(u.record) == nil {
		u.size += int64(len(u.record))
	}
	u.from, u.pending = to, u.pending[:0]
	if cap(u.record) > 2*blockSize {
		u.pending, u.record = nil, nil
	}
}

func (u *outliner) write(record []byte) error {
	if u.file == nil {
		file, err := u.dir.disk.OpenFile(u.dir.Path(outlineName(u.segment)), os.O_CREATE)
		if err != nil {
			return err
		}
		u.file = file
	}
	_, err := u.file.WriteAt(record, u.size)
	return err
}

// begin goes on with a new segment, after one that ended at this offset.
func (u *outliner) begin(segment uint64, previousEnd int64) {
	if u != nil {
		u.close(previousEnd)
		u.segment, u.size, u.from = segment, 0, stampOpSize
	}
}

func (u *outliner) close(end int64) {
	if u.length() > 0 {
		u.flush(end)
	}
	if u != nil && u.file != nil {
		_ = u.file.Close() // a start checks what it has
		u.file = nil
	}
}

func outlineRecord(scratch []byte, segment uint64, synced stamp, covers span, ops []byte) []byte {
	head := appendNumbers(synced.encode(), uint64(covers.from), uint64(covers.to))
	o := op{kind: opOutline}
	return append(append(o.encode(scratch, segment, Message{Head: head, Tail: ops}), head...), ops...)
}

// A span is a range of a segment's bytes.
type span struct{ from, to int64 }

func (s span) has(offset int64) bool { return s.from <= offset && offset < s.to }

// An outline is what could be read of one.
type outline struct {
	parts  []outlinePart
	synced position
	size   int64 // of the file
	intact bool  // it has no hole, and nothing but its records
}

type outlinePart struct {
	span
	ops []byte
}

// readOutline takes a file that is missing or unreadable for an empty one.
func readOutline(dir *Dir, segment uint64, s salt) outline {
	data, _ := readPastBadPages(dir.Path(outlineName(segment)))
	found := outline{size: int64(len(data)), intact: true}
	var used int64
	for _, raw := range stampedRecords(data, segment, s, opOutline) {
		in := varint.Reader{Rest: raw[frameSize+1:]}
		synced, _ := decodeStamp(in.Bytes(stampSize))
		part := outlinePart{span: span{in.Size(), in.Size()}}
		part.ops = in.Rest
		found.intact = found.intact && part.from == found.end()
		found.parts = append(found.parts, part)
		found.synced = later(found.synced, synced.position)
		used += int64(len(raw))
	}
	found.intact = found.intact && used == found.size
	return found
}

// end returns how far into the segment it reaches.
func (u *outline) end() int64 {
	if len(u.parts) == 0 {
		return stampOpSize
	}
	return u.parts[len(u.parts)-1].to
}

// starts returns the start of each op, by its offset.
func (u *outline) starts() map[int64][]byte {
	starts := map[int64][]byte{}
	for _, part := range u.parts {
		in := varint.Reader{Rest: part.ops}
		for at := part.from; len(in.Rest) > 0; {
			start := in.Counted()
			if len(start) <= frameSize {
				break
			}
			starts[at] = start
			at += recordLength(start)
		}
	}
	return starts
}

// renewOutline makes a segment's outline again unless it is right, and returns its
// size. It fails only if a wrong one stays, which could be taken for that of later ops.
func renewOutline(dir *Dir, g *segment, synced stamp) (size int64, err error) {
	if old := readOutline(dir, g.number, synced.salt); old.intact && old.end() == g.size {
		return old.size, nil
	}
	name := outlineName(g.number)
	if err := dir.removeIfThere(name); err != nil {
		return 0, err
	}
	content, err := outlineOf(dir, g, synced)
	if err == nil && dir.WriteFile(name, content) == nil {
		return int64(len(content)), nil
	}
	return 0, dir.removeIfThere(name)
}

func outlineOf(dir *Dir, g *segment, synced stamp) (content []byte, err error) {
	in, err := openScanner(dir, g.number, g.size)
	if err != nil {
		return nil, err
	}
	defer in.close()
	var ops []byte
	var o op
	in.offset = stampOpSize
	for from := in.offset; in.offset < g.size; {
		raw, err := in.nextRaw()
		if err == nil {
			err = o.decode(raw[frameSize:])
		}
		if err != nil {
			return nil, err
		}
		n := dir.repeatedBytes(&o, int64(len(raw)), o.value.size())
		ops = append(binary.AppendUvarint(ops, uint64(n)), raw[:n]...)
		if len(ops) >= blockSize || in.offset == g.size {
			content = append(content, outlineRecord(nil, g.number, synced, span{from, in.offset}, ops)...)
			from, ops = in.offset, ops[:0]
		}
	}
	return content, nil
}
