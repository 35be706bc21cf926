package log

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"slices"
)

// pageSize is the unit in which a disk fails to be read, and is best written over.
const pageSize = 4 << 10

// A mending makes a damaged segment readable again, with every op where it was.
// An op that its outline repeats whole is put back. One whose start is known keeps
// that, and is flagged as lost. What nothing is known of becomes an opUnknown.
type mending struct {
	number uint64
	salt   salt
	before []byte // the file as it was found
	after  []byte // as much of it as must be whole

	hits    []span // whatever was broken
	lost    []span // those of them that could not be put back
	unknown bool   // one of those is an opUnknown
}

// mend reads a segment that should have size bytes, and follow one that ends at
// previous. It changes no file.
func mend(dir *Dir, number uint64, previous stamp, size int64) (*mending, error) {
	before, err := readPastBadPages(dir.segmentPath(number))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	m := &mending{number: number, salt: previous.salt, before: before, after: make([]byte, size)}
	header, ok := decodeStampOp(opHeader, number, before)
	if isForeign := ok && header.salt != m.salt; !isForeign {
		copy(m.after, before)
	}
	if !ok || header.salt != m.salt || previous.segment != 0 && header != previous {
		copy(m.after, stampOp(opHeader, number, previous))
		m.hits = append(m.hits, span{0, stampOpSize})
	}
	outline := readOutline(dir, number, m.salt)
	m.mendOps(outline.starts())
	if len(before) < len(m.after) && len(m.hits) == 0 { // it lacks only zeros
		m.hits = append(m.hits, span{int64(len(before)), size})
	}
	return m, nil
}

func (m *mending) mendOps(starts map[int64][]byte) {
	boundaries := slices.Collect(maps.Keys(starts))
	for at := range stampedRecords(m.after, m.number, m.salt, opSynced) {
		boundaries = append(boundaries, at)
	}
	slices.Sort(boundaries)
	for at := int64(stampOpSize); at < int64(len(m.after)); {
		if raw, ok := recordAt(m.after, m.number, at); ok {
			at += int64(len(raw))
			continue
		}
		var hit span
		if start := starts[at]; start != nil && at+recordLength(start) <= int64(len(m.after)) {
			hit = m.restore(at, start)
		} else {
			hit = m.fillUnknown(span{at, m.nextOp(at, boundaries)})
		}
		m.hits = append(m.hits, hit)
		at = hit.to
	}
}

// restore mends an op whose start the outline has.
func (m *mending) restore(at int64, start []byte) span {
	hit := span{at, at + recordLength(start)}
	raw := m.after[hit.from:hit.to]
	copy(raw, start)
	if _, ok := recordAt(raw, m.number, 0); ok {
		return hit
	}
	clear(raw[len(start):])
	if kindOf(raw) != opUnknown {
		raw[frameSize] |= lostFlag
	}
	seal(raw, m.number)
	m.lost = append(m.lost, hit)
	return hit
}

// nextOp returns where ops go on after a broken one. It does not search for a
// record with a good checksum, since a client can put one in a payload.
func (m *mending) nextOp(broken int64, boundaries []int64) int64 {
	least := broken + frameSize + 1
	next := max(least, int64(len(m.after)))
	if i, _ := slices.BinarySearch(boundaries, least); i < len(boundaries) {
		next = min(next, boundaries[i])
	}
	if least < next {
		end := broken + recordLength(m.after[broken:])
		if _, ok := recordAt(m.after, m.number, end); ok && least <= end {
			return min(next, end)
		}
	}
	return next
}

func (m *mending) fillUnknown(hit span) span {
	if missing := hit.to - int64(len(m.after)); missing > 0 {
		m.after = append(m.after, make([]byte, missing)...)
	}
	raw := m.after[hit.from:hit.to]
	clear(raw)
	raw[frameSize] = byte(opUnknown)
	seal(raw, m.number)
	m.lost, m.unknown = append(m.lost, hit), true
	return hit
}

// seal gives a record its length and checksum.
func seal(raw []byte, segment uint64) {
	binary.LittleEndian.PutUint32(raw[checksumSize:], uint32(len(raw)-frameSize))
	binary.LittleEndian.PutUint32(raw, checksum(segment, raw[checksumSize:]))
}

// write puts the mended pages over the damaged ones. That needs no free space, and
// if it is cut off, the next mending finds the rest.
func (m *mending) write(dir *Dir) error {
	file, err := dir.disk.OpenFile(dir.segmentPath(m.number), os.O_CREATE)
	if err != nil {
		return err
	}
	var written int64
	for _, hit := range m.hits {
		from := max(written, hit.from/pageSize*pageSize)
		written = min(int64(len(m.after)), (hit.to+pageSize-1)/pageSize*pageSize)
		if _, err := file.WriteAt(m.after[from:written], from); err != nil {
			return errors.Join(err, file.Close())
		}
	}
	return errors.Join(file.Sync(), file.Close(), dir.Sync())
}

// readPastBadPages reads a file, with zeros for the pages that the disk cannot give.
func readPastBadPages(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if !isUnreadable(err) {
		return data, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	data = make([]byte, info.Size())
	for at := 0; at < len(data); at += pageSize {
		_, err := file.ReadAt(data[at:min(len(data), at+pageSize)], int64(at))
		if err != nil && !isUnreadable(err) && !errors.Is(err, io.EOF) {
			return nil, err
		}
	}
	return data, nil
}

// isLost reports whether the mending took an op's data, or the part that it shares.
func (m *mending) isLost(o *op) bool {
	has := func(offset int64) bool {
		_, found := slices.BinarySearchFunc(m.lost, offset, func(s span, offset int64) int {
			if s.has(offset) {
				return 0
			}
			return cmp.Compare(s.from, offset)
		})
		return found
	}
	return has(o.at) || o.sharedAt != 0 && has(o.sharedAt)
}
