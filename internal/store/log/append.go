package log

import (
	"bufio"
	"os"
	"slices"
)

const (
	// chunkSize is how much is written before the index and the memory catch up.
	chunkSize = 256 << 10
	// A shared part of at least minShared bytes is stored once, if it is one of the last maxRecent.
	minShared, maxRecent = 128, 8
)

// An appender adds ops to the end of the log, and to the index. It is the writer's own.
type appender struct {
	dir   *Dir
	index *index
	salt  salt

	pieces   pieces
	outline  *outliner
	unsynced unsynced

	file    File // of the last segment
	opened  []segmentFile
	ragged  bool // a failed write may have left bytes past the end
	out     *bufio.Writer
	sink    copyingWriter // of out
	scratch []byte
	recent  []sharedPart
	total   int64 // of the bytes appended
}

type segmentFile struct {
	number uint64
	File
}

func newAppender(dir *Dir, x *index) *appender {
	return &appender{dir: dir, index: x, pieces: newPieces()}
}

// A sharedPart is one that the last segment has, in the op at this offset.
type sharedPart struct {
	data []byte
	at   int64
}

func (a *appender) end() position {
	head := a.index.head()
	return position{head.number, head.size}
}

// takeOpened hands over the files opened since the last call, to be synced and closed.
func (a *appender) takeOpened() []segmentFile {
	opened := a.opened
	a.opened = nil
	return opened
}

// appendAll writes whole batches, and returns how many of ops it wrote.
func (a *appender) appendAll(ops []op) (written int, err error) {
	for written < len(ops) && err == nil {
		var n int
		n, err = a.appendChunk(ops[written:])
		written += n
	}
	return written, err
}

// appendChunk writes the first batches of ops, or fails and writes none.
func (a *appender) appendChunk(ops []op) (written int, err error) {
	if err := a.trim(); err != nil {
		return 0, err
	}
	if head := a.index.head(); head.mended.Load() || a.fullFor(head.size, ops) {
		if err := a.startSegment(); err != nil {
			return 0, err
		}
	}
	start := a.end()
	if a.out == nil {
		a.out = bufio.NewWriterSize(nil, blockSize)
	}
	a.sink = copyingWriter{a.file, start, &a.unsynced}
	a.out.Reset(&a.sink)
	defer clear(a.pieces.writing)
	at, outlined := start, a.outline.length()
	for more := true; more && err == nil; {
		o := &ops[written]
		if o.save != nil {
			err = a.appendSave(o, &at)
		} else {
			err = a.appendOp(o, o.value, &at)
		}
		written++
		hasRoom := written < len(ops) && at.offset-start.offset < chunkSize
		more = o.more || hasRoom && !a.fullFor(at.offset, ops[written:])
	}
	if err == nil {
		err = a.out.Flush()
	}
	if err != nil {
		a.ragged, a.recent = true, nil
		a.outline.cut(outlined)
		a.unsynced.forgetFrom(start)
		_ = a.trim() // gives the space back; the next write tries it again
		return 0, err
	}
	a.total += at.offset - start.offset
	a.pieces.settle()
	if a.outline.length() >= blockSize {
		a.outline.flush(at.offset)
	}
	a.index.mu.Lock()
	defer a.index.mu.Unlock()
	for i := range written {
		if s := ops[i].save; s != nil {
			for j := range s.pieces {
				a.index.apply(&s.pieces[j])
			}
		}
		a.index.apply(&ops[i])
	}
	return written, nil
}

func (a *appender) trim() error {
	if !a.ragged {
		return nil
	}
	err := a.file.Truncate(a.end().offset)
	a.ragged = err != nil
	return err
}

// fullFor reports whether the batch that ops start with belongs in a new segment.
// A large shared part, which a new segment would have to store again, counts
// only against a batch that brings something large of its own.
func (a *appender) fullFor(size int64, ops []op) bool {
	if size < segmentSize || ops[0].kind == opSynced {
		return false
	}
	if !slices.ContainsFunc(a.recent, func(part sharedPart) bool {
		return len(part.data) >= blockSize && size-int64(len(part.data)) < segmentSize
	}) {
		return true
	}
	var own int64
	for i, more := 0, true; more; i++ {
		own += ops[i].ownBytes()
		if shared := ops[i].value.Shared; a.findShared(shared) == 0 {
			own += int64(len(shared))
		}
		more = ops[i].more
	}
	return own >= blockSize
}

func (a *appender) findShared(data []byte) (at int64) {
	for _, part := range a.recent {
		if sameSlice(part.data, data) {
			return part.at
		}
	}
	return 0
}

func (a *appender) noteShared(part sharedPart) {
	if len(a.recent) == maxRecent {
		a.recent = slices.Delete(a.recent, 0, 1)
	}
	a.recent = append(a.recent, part)
}

// appendSave saves or forgets a key, after the changes to its pieces.
func (a *appender) appendSave(o *op, at *position) (err error) {
	var whole, rest, value []byte
	if encoder := o.save.value; encoder != nil {
		whole, rest = splitBulk(encoder.Bulk())
		value, err = encoder.Encode(rest)
		if err != nil {
			return err
		}
	}
	o.save.pieces = a.pieces.changeTo(o.key, whole)
	for i := range o.save.pieces {
		piece := &o.save.pieces[i]
		if err := a.appendOp(piece, piece.value, at); err != nil {
			return err
		}
	}
	return a.appendOp(o, Message{Shared: value}, at)
}

// appendOp writes o with data for its value, and moves at past it.
func (a *appender) appendOp(o *op, data Message, at *position) error {
	if o.kind == opAppend && len(data.Shared) >= minShared && !o.lost {
		o.sharedAt = a.findShared(data.Shared)
		if o.sharedAt != 0 {
			data.Shared = nil
		} else {
			a.noteShared(sharedPart{data.Shared, at.offset})
		}
	}
	a.scratch = o.encode(a.scratch, at.segment, data)
	o.at, o.length = at.offset, int64(len(a.scratch))+data.size()
	at.offset += o.length
	a.outline.add(o, a.scratch, data)
	for _, part := range [...][]byte{a.scratch, data.Head, data.Shared, data.Tail} {
		if _, err := a.out.Write(part); err != nil {
			return err
		}
	}
	return nil
}

// startSegment begins the next file. Its header has the end of the one before.
func (a *appender) startSegment() error {
	var previous position
	if len(a.index.segments) > 0 {
		previous = a.end()
	}
	number := previous.segment + 1
	path := a.dir.segmentPath(number)
	file, err := a.dir.disk.OpenFile(path, os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	header := stampOp(opHeader, number, stamp{a.salt, previous})
	if _, err := file.WriteAt(header, 0); err != nil {
		_, _ = file.Close(), a.dir.disk.Remove(path) // if it stays, it is taken for a torn write
		return err
	}
	a.file, a.opened, a.recent = file, append(a.opened, segmentFile{number, file}), nil
	a.unsynced.add(position{number, 0}, header)
	a.outline.begin(number, previous.offset)
	a.index.mu.Lock()
	defer a.index.mu.Unlock()
	a.index.segments = append(a.index.segments, &segment{number: number, size: stampOpSize})
	return nil
}
