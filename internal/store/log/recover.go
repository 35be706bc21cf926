package log

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
)

// A recovery reads the log at a start. It changes nothing until repair.
type recovery struct {
	dir    *Dir
	index  *index
	salt   salt
	values map[Key][]byte

	numbers []uint64 // of the segments that exist
	oldest  uint64   // the first that is needed
	synced  position // the log must reach at least this far
	end     position // of its last whole batch
}

// recoverLog fills an empty index. The log ends where it first breaks off. That
// is a torn write, unless the checkpoint or a later note says that more was synced.
func recoverLog(dir *Dir, x *index) (*recovery, error) {
	numbers, err := dir.segments()
	if err != nil {
		return nil, err
	}
	if len(numbers) == 0 {
		return nil, ErrNoSegments
	}
	checkpoint := dir.checkpoint()
	r := &recovery{dir: dir, index: x, values: map[Key][]byte{}, numbers: numbers, oldest: 1}
	r.synced = checkpoint.position
	for _, number := range numbers {
		err := r.replaySegment(number)
		if errors.Is(err, errBroken) {
			break
		}
		if err != nil {
			return nil, err
		}
	}
	switch {
	case len(x.segments) == 0:
		return nil, Damaged(dir.segmentPath(numbers[0]), "it has no header")
	case checkpoint != (stamp{}) && checkpoint.salt != r.salt:
		return nil, Damaged(dir.Path(checkpointName), "it belongs to another store")
	}
	if err := r.findLaterMarks(); err != nil {
		return nil, err
	}
	switch {
	case r.end.before(r.synced):
		return nil, Damaged(dir.segmentPath(r.end.segment),
			"the log breaks off after byte %d, but was synced up to byte %d of %s",
			r.end.offset, r.synced.offset, segmentName(r.synced.segment))
	case numbers[0] > r.oldest:
		return nil, Damaged(dir.segmentPath(numbers[0]),
			"%s, which comes before it, is missing", segmentName(numbers[0]-1))
	}
	return r, nil
}

// replaySegment takes in a segment's whole batches, or fails with errBroken if it does not continue the log.
func (r *recovery) replaySegment(number uint64) error {
	info, err := os.Stat(r.dir.segmentPath(number))
	if err != nil {
		return err
	}
	in, err := openScanner(r.dir, number, info.Size())
	if err != nil {
		return err
	}
	defer in.close()
	raw, err := in.nextRaw()
	if err != nil {
		return err
	}
	header, ok := decodeStampOp(opHeader, number, raw)
	if first := len(r.index.segments) == 0; !ok || !first && header != (stamp{r.salt, r.end}) {
		return errBroken
	}
	if number >= r.synced.segment { // an earlier one is whole, or else the start fails
		in.size, err = endOfBatches(in)
		if err != nil {
			return err
		}
		in.offset = stampOpSize
	}
	r.salt, r.end = header.salt, position{number, stampOpSize}
	r.index.segments = append(r.index.segments, &segment{number: number, size: stampOpSize})
	for {
		o, err := in.next()
		if errors.Is(err, errBroken) {
			return nil
		}
		if err != nil {
			return err
		}
		r.replay(o)
	}
}

// endOfBatches reads on, and returns where the last whole batch ends.
func endOfBatches(in *scanner) (end int64, err error) {
	for end = in.offset; ; {
		raw, err := in.nextRaw()
		if errors.Is(err, errBroken) {
			return end, nil
		}
		if err != nil {
			return 0, err
		}
		if raw[frameSize]&moreFlag == 0 {
			end = in.offset
		}
	}
}

func (r *recovery) replay(o *op) {
	r.index.apply(o)
	r.end.offset = o.at + o.length
	switch o.kind {
	case opPut:
		r.values[o.key] = bytes.Clone(o.value.Shared)
	case opDelete:
		delete(r.values, o.key)
	case opOldest:
		r.oldest = o.index
	}
}

// findLaterMarks searches what lies past the end for notes of a sync.
func (r *recovery) findLaterMarks() error {
	const saltAt = frameSize + 1
	for _, number := range r.numbers {
		if number < r.end.segment {
			continue
		}
		rest, err := os.ReadFile(r.dir.segmentPath(number))
		if err != nil {
			return err
		}
		if number == r.end.segment {
			rest = rest[r.end.offset:]
		}
		for len(rest) >= stampOpSize {
			i := bytes.Index(rest[saltAt:], r.salt[:])
			if i < 0 {
				break
			}
			if mark, ok := decodeStampOp(opSynced, number, rest[i:]); ok && r.synced.before(mark.position) {
				r.synced = mark.position
			}
			rest = rest[i+1:]
		}
	}
	return nil
}

// repair cuts off what was torn, syncs what a killed process left unsynced, and
// returns the last segment's file.
func (r *recovery) repair() (File, error) {
	if err := r.dir.makePrivate(); err != nil {
		return nil, err
	}
	for _, number := range r.numbers {
		var err error
		switch path := r.dir.segmentPath(number); {
		case number > r.end.segment:
			err = r.dir.disk.Remove(path)
		case number >= r.synced.segment && number < r.end.segment:
			err = syncFile(r.dir.disk, path)
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	file, err := r.dir.disk.OpenFile(r.dir.segmentPath(r.end.segment), 0)
	if err != nil {
		return nil, err
	}
	if err := errors.Join(file.Truncate(r.end.offset), file.Sync(), r.dir.Sync()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if r.synced != r.end {
		r.dir.saveCheckpoint(stamp{r.salt, r.end})
	}
	return file, nil
}

func syncFile(disk Disk, path string) error {
	file, err := disk.OpenFile(path, 0)
	if err != nil {
		return err
	}
	return errors.Join(file.Sync(), file.Close())
}
