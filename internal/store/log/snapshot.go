package log

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"

	"github.com/attesa-mqtt/attesa/internal/base/varint"
)

// A Snapshot is a log as it was at one moment, though another process goes on
// writing and compacting it. It holds the segments open, so they outlast their removal.
type Snapshot struct {
	dir    *Dir
	first  uint64 // the number of files[0]
	files  []*os.File
	sizes  []int64
	sums   []uint32 // of those that were checked
	synced stamp    // the log reaches at least this far
}

// maxSnapshotAttempts is how often compaction may overtake the opening of the files.
const maxSnapshotAttempts = 100

// TakeSnapshot needs no lock, and writes nothing. The snapshot has every batch
// whose commit had ended before the call.
func TakeSnapshot(dir *Dir) (*Snapshot, error) {
	for attempt := 1; ; attempt++ {
		s := &Snapshot{dir: dir, synced: dir.checkpoint()}
		missing, err := s.open()
		if err == nil && missing == 0 {
			return s, nil
		}
		s.Close()
		if err != nil {
			return nil, err
		}
		if attempt == maxSnapshotAttempts {
			return nil, Damaged(dir.segmentPath(missing), "it is missing")
		}
	}
}

// open goes from the oldest segment to the newest. Whatever was removed before the
// first is then no longer needed, and each but the last is complete.
func (s *Snapshot) open() (missing uint64, err error) {
	numbers, err := s.dir.segments()
	if err != nil {
		return 0, err
	}
	if len(numbers) == 0 {
		return 0, Damaged(s.dir.name, "%v", ErrNoSegments)
	}
	s.first = numbers[0]
	for number := s.first; ; number++ {
		file, err := os.Open(s.dir.segmentPath(number))
		if errors.Is(err, fs.ErrNotExist) {
			return s.endBefore(number)
		}
		if err != nil {
			return 0, err
		}
		s.files = append(s.files, file)
	}
}

// endBefore makes the segment before a number the last, unless the log goes on.
func (s *Snapshot) endBefore(number uint64) (missing uint64, err error) {
	numbers, err := s.dir.segments()
	if err != nil {
		return 0, err
	}
	if len(s.files) == 0 || slices.ContainsFunc(numbers, func(n uint64) bool { return n >= number }) {
		return number, nil
	}
	for _, file := range s.files {
		info, err := file.Stat()
		if err != nil {
			return 0, err
		}
		s.sizes = append(s.sizes, info.Size())
	}
	return 0, nil
}

// Close lets go of the files.
func (s *Snapshot) Close() {
	for _, file := range s.files {
		_ = file.Close() // it was only read
	}
}

// Each calls use with the files of a log that has the snapshot's whole batches, and
// no outlines. It checks every record, and fails with [ErrDamaged] as a start would.
func (s *Snapshot) Each(use func(name string, content []byte) error) error {
	end, err := s.check()
	if err != nil {
		return err
	}
	// It comes first, so that a copy that was cut off is damaged, and not only smaller.
	if err := use(checkpointName, stampOp(opSynced, 0, end)); err != nil {
		return err
	}
	var content []byte
	for i, sum := range s.sums {
		number := s.first + uint64(i)
		content, err = s.read(i, content)
		if err != nil {
			return err
		}
		if checksum(number, content) != sum {
			return fmt.Errorf("%s changed while it was read, as on a failing disk; try again",
				s.dir.segmentPath(number))
		}
		if err := use(segmentName(number), content); err != nil {
			return err
		}
	}
	return nil
}

// check shortens each segment to its whole batches, and returns where the last ends.
func (s *Snapshot) check() (end stamp, err error) {
	var content []byte
	oldest := uint64(1)
	for i := range s.files {
		number := s.first + uint64(i)
		content, err = s.read(i, content)
		if err != nil {
			return end, err
		}
		header, ok := decodeStampOp(opHeader, number, content)
		if i == 0 {
			end.salt = header.salt
		}
		s.noteSyncs(content, number, end.salt)
		if i == 0 && !ok {
			return end, Damaged(s.dir.segmentPath(number), "it has no header")
		}
		if !ok || i > 0 && header != end {
			continue // the log has ended, but a later note may show that to be damage
		}
		end.position = position{number, wholeBatches(content, number, &oldest)}
		s.sizes[i] = end.offset
		s.sums = append(s.sums, checksum(number, content[:end.offset]))
	}
	switch {
	case end.before(s.synced.position):
		return end, Damaged(s.dir.segmentPath(end.segment), "the log breaks off after byte %d", end.offset)
	case s.first > oldest:
		return end, Damaged(s.dir.segmentPath(s.first-1), "it is missing")
	}
	return end, nil
}

func (s *Snapshot) read(i int, buffer []byte) ([]byte, error) {
	size := s.sizes[i]
	buffer = slices.Grow(buffer[:0], int(size))[:size]
	n, err := s.files[i].ReadAt(buffer, 0)
	if errors.Is(err, io.EOF) { // a write that failed was taken back
		err = nil
	}
	return buffer[:n], err
}

func (s *Snapshot) noteSyncs(content []byte, number uint64, of salt) {
	for _, raw := range stampedRecords(content, number, of, opSynced) {
		mark, _ := decodeStampOp(opSynced, number, raw)
		s.synced.position = later(s.synced.position, mark.position)
	}
}

// wholeBatches returns where a segment's last one ends, and raises oldest as its ops say.
func wholeBatches(content []byte, number uint64, oldest *uint64) (end int64) {
	for at := int64(0); ; {
		raw, ok := recordAt(content, number, at)
		if !ok {
			return end
		}
		at += int64(len(raw))
		if raw[frameSize]&moreFlag == 0 {
			end = at
		}
		switch kindOf(raw) {
		case opOldest:
			in := varint.Reader{Rest: raw[frameSize+1:]}
			*oldest = max(*oldest, in.Number())
		case opUnknown:
			*oldest = max(*oldest, number) // it may stand where that was said
		}
	}
}
