package log

import (
	"errors"
	"io/fs"
	"os"
	"slices"
)

// A Loss is what damage to one file took of what still counted.
type Loss struct {
	Path    string
	Keys    []Key
	Entries int
	// Unknown says that more may have been lost, and that nothing says what.
	Unknown bool
}

// A Witness hears of damage. Its methods are called by one goroutine at a time.
type Witness interface {
	// Keep is given a damaged file before it is mended.
	Keep(name string, content []byte)
	// Lost is told the result.
	Lost(Loss)
}

// Salvage mends the files of a log that [Read] finds damaged, so that it opens
// with all that can be read. It fails with [ErrDamaged] if nothing can be.
func Salvage(dir *Dir, witness Witness) error {
	numbers, err := dir.segmentsAndOutlines()
	if err != nil {
		return err
	}
	s := salvage{dir: dir, witness: witness}
	if !s.findSalt(numbers) {
		return Damaged(dir.name, "nothing in it can be read")
	}
	if err := s.mendAll(numbers); err != nil {
		return err
	}
	x := newIndex()
	_, err = recoverLog(dir, x)
	if errors.Is(err, errOldestMissing) {
		x = newIndex()
		if _, err = s.mendSegment(numbers[0]-1, position{}, s.wholeSize(numbers[0]-1)); err == nil {
			_, err = recoverLog(dir, x)
		}
	}
	if err != nil {
		return err
	}
	for _, m := range s.mended {
		witness.Lost(x.lossOf(dir, m))
	}
	return nil
}

type salvage struct {
	dir     *Dir
	witness Witness
	salt    salt
	mended  []*mending
}

// findSalt takes the one that most files have.
func (s *salvage) findSalt(numbers []uint64) (found bool) {
	votes := map[salt]int{}
	vote := func(from stamp, ok bool) {
		if !ok {
			return
		}
		votes[from.salt]++
		if votes[from.salt] > votes[s.salt] {
			s.salt = from.salt
		}
	}
	for _, number := range numbers {
		vote(s.header(number))
		data, _ := readPastBadPages(s.dir.Path(outlineName(number)))
		if raw, ok := recordAt(data, number, 0); ok && len(raw) >= stampOpSize {
			vote(decodeStamp(raw[frameSize+1 : stampOpSize]))
		}
	}
	checkpoint := s.dir.checkpoint()
	vote(checkpoint, checkpoint != stamp{} && len(numbers) > 0)
	return len(votes) > 0
}

func (s *salvage) header(number uint64) (header stamp, ok bool) {
	file, err := os.Open(s.dir.segmentPath(number))
	if err != nil {
		return header, false
	}
	defer file.Close()
	data := make([]byte, stampOpSize)
	n, _ := file.ReadAt(data, 0) // then it is too short
	return decodeStampOp(opHeader, number, data[:n])
}

// mendAll mends the log as far as it was synced. What follows is at worst a torn write.
func (s *salvage) mendAll(numbers []uint64) error {
	synced, err := syncedPast(s.dir, s.salt, position{})
	if err != nil {
		return err
	}
	synced = later(synced, position{numbers[0], stampOpSize})
	switch checkpoint := s.dir.checkpoint(); {
	case checkpoint.salt == s.salt:
		synced = later(synced, checkpoint.position)
	case checkpoint != stamp{}:
		s.witness.Keep(checkpointName, stampOp(opSynced, 0, checkpoint))
		s.witness.Lost(Loss{Path: s.dir.Path(checkpointName)})
		if err := s.dir.Remove(checkpointName); err != nil {
			return err
		}
	}
	var end position
	for number := numbers[0]; number <= synced.segment && err == nil; number++ {
		size := synced.offset
		if number < synced.segment {
			size = s.wholeSize(number)
		}
		end, err = s.mendSegment(number, end, size)
	}
	return err
}

// wholeSize returns the size of a segment that is not the last.
func (s *salvage) wholeSize(number uint64) int64 {
	if next, ok := s.header(number + 1); ok && next.salt == s.salt && next.segment == number {
		return next.offset
	}
	outline := readOutline(s.dir, number, s.salt)
	size := outline.end()
	if info, err := os.Stat(s.dir.segmentPath(number)); err == nil {
		size = max(size, info.Size())
	}
	return max(size, stampOpSize+frameSize+1)
}

func (s *salvage) mendSegment(number uint64, previous position, size int64) (end position, err error) {
	m, err := mend(s.dir, number, stamp{s.salt, previous}, size)
	if err != nil {
		return end, err
	}
	end = position{number, int64(len(m.after))}
	if len(m.hits) == 0 {
		return end, nil
	}
	if m.before != nil {
		s.witness.Keep(segmentName(number), m.before)
	}
	err = m.write(s.dir)
	m.before, m.after = nil, nil
	s.mended = append(s.mended, m)
	return end, err
}

// isDamage reports whether reading a segment that the index has failed for the segment's fault.
func isDamage(err error) bool { return errors.Is(err, errBroken) || errors.Is(err, fs.ErrNotExist) }

// salvageSegment mends one while the log runs. The index needs no change, since a
// lost op stays in its place. Any goroutine may call it.
func (l *Log) salvageSegment(number uint64) error {
	l.salvaging.Lock()
	defer l.salvaging.Unlock()
	g, previous, size := l.index.extent(number)
	if g == nil {
		return nil // compaction is done with it
	}
	s := salvage{dir: l.dir, witness: l.witness, salt: l.salt}
	if _, err := s.mendSegment(number, previous, size); err != nil || s.mended == nil {
		return err
	}
	g.mended.Store(true)
	l.witness.Lost(l.index.lossOf(l.dir, s.mended[0]))
	return nil
}

// extent returns a segment if it is there, the end of the one before, and its size.
func (x *index) extent(number uint64) (g *segment, previous position, size int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	i := slices.IndexFunc(x.segments, func(g *segment) bool { return g.number == number })
	if i < 0 {
		return nil, previous, 0
	}
	if i > 0 {
		previous = position{number - 1, x.segments[i-1].size}
	}
	return x.segments[i], previous, x.segments[i].size
}

// lossOf reads a mended segment for what still counted among its lost ops.
func (x *index) lossOf(dir *Dir, m *mending) Loss {
	loss := Loss{Path: dir.segmentPath(m.number), Unknown: m.unknown}
	g, _, size := x.extent(m.number)
	in, err := openScanner(dir, m.number, size)
	if err != nil {
		return loss
	}
	defer in.close()
	for o, err := in.next(); err == nil; o, err = in.next() {
		if m.isLost(o) {
			x.addToLoss(&loss, g, o)
		}
	}
	return loss
}

func (x *index) addToLoss(loss *Loss, g *segment, o *op) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if o.kind == opPut && x.holdsKey(g, o) {
		loss.Keys = append(loss.Keys, o.key)
	}
	for i := range o.entries {
		if x.holdsEntry(g, o.at, &o.entries[i]) {
			loss.Entries++
		}
	}
}
