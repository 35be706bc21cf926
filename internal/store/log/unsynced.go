package log

import (
	"slices"
	"sync"
)

// maxUnsyncedBlocks bounds the copy. At half of it the log is synced, whatever [Options.Sync] says.
const maxUnsyncedBlocks = 64

// unsynced is a copy of what was written and is not yet synced. When a sync fails,
// the system counts those pages as clean or discards them, so neither syncing again
// nor reading them back can be relied on.
type unsynced struct {
	mu     sync.Mutex
	blocks []copiedBlock // in the log's order; what did not fit is missing
}

type copiedBlock struct {
	position
	data []byte // the start of one of scanBuffers
}

func (b *copiedBlock) end() position { return position{b.segment, b.offset + int64(len(b.data))} }

func (b *copiedBlock) free() { scanBuffers.Put((*[blockSize]byte)(b.data[:blockSize])) }

func (u *unsynced) add(at position, data []byte) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for len(data) > 0 {
		n := len(u.blocks)
		if n == 0 || u.blocks[n-1].end() != at || len(u.blocks[n-1].data) == blockSize {
			if n == maxUnsyncedBlocks {
				return
			}
			u.blocks = append(u.blocks, copiedBlock{at, scanBuffers.Get().(*[blockSize]byte)[:0]})
		}
		last := &u.blocks[len(u.blocks)-1]
		fits := min(len(data), blockSize-len(last.data))
		last.data = append(last.data, data[:fits]...)
		at, data = last.end(), data[fits:]
	}
}

// forgetFrom undoes the adding of a write that failed.
func (u *unsynced) forgetFrom(end position) {
	u.mu.Lock()
	defer u.mu.Unlock()
	for n := len(u.blocks); n > 0 && end.before(u.blocks[n-1].end()); n = len(u.blocks) {
		last := &u.blocks[n-1]
		if last.before(end) {
			last.data = last.data[:end.offset-last.offset]
			return
		}
		last.free()
		u.blocks = u.blocks[:n-1]
	}
}

func (u *unsynced) forgetBefore(synced position) {
	u.mu.Lock()
	defer u.mu.Unlock()
	n := 0
	for ; n < len(u.blocks) && !synced.before(u.blocks[n].end()); n++ {
		u.blocks[n].free()
	}
	u.blocks = slices.Delete(u.blocks, 0, n)
}

func (u *unsynced) isLarge() bool {
	u.mu.Lock()
	defer u.mu.Unlock()
	return len(u.blocks) >= maxUnsyncedBlocks/2
}

// writeTo writes what it has of a segment's first size bytes again.
func (u *unsynced) writeTo(file segmentFile, size int64) error {
	u.mu.Lock()
	defer u.mu.Unlock()
	for _, b := range u.blocks {
		if b.segment != file.number || b.offset >= size {
			continue
		}
		if _, err := file.WriteAt(b.data[:min(int64(len(b.data)), size-b.offset)], b.offset); err != nil {
			return err
		}
	}
	return nil
}

// A copyingWriter writes to the end of a segment, and to the copy.
type copyingWriter struct {
	file File
	at   position
	copy *unsynced
}

func (w *copyingWriter) Write(data []byte) (int, error) {
	n, err := w.file.WriteAt(data, w.at.offset)
	w.copy.add(w.at, data[:n])
	w.at.offset += int64(n)
	return n, err
}

// rewrite writes a range of a segment again as it is read, so that the next sync
// covers it even if the system counts its pages as clean.
func rewrite(dir *Dir, file segmentFile, part span) error {
	in, err := openScanner(dir, file.number, part.to)
	if err != nil {
		return err
	}
	defer in.close()
	var checked []byte
	for in.offset = part.from; in.offset < part.to; {
		raw, err := in.nextRaw()
		if err != nil {
			return in.blame(err)
		}
		checked = append(checked, raw...)
		if len(checked) < blockSize && in.offset < part.to {
			continue
		}
		if _, err := file.WriteAt(checked, in.offset-int64(len(checked))); err != nil {
			return err
		}
		checked = checked[:0]
	}
	return nil
}
