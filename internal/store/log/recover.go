package log

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"slices"
)

// A recovery reads the log at a start. It changes nothing until repair.
type recovery struct {
	dir   *Dir
	index *index
	salt  salt
	found Contents

	numbers []uint64 // of the segments that exist
	oldest  uint64   // the first that is needed
	synced  position // the log must reach at least this far
	marked  position // the last sync that it notes before its end
	end     position // of its last whole batch

	outlineSize int64 // of the last segment's, after repair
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
	r := &recovery{dir: dir, index: x, numbers: numbers, oldest: 1}
	r.found = Contents{Values: map[Key][]byte{}, Lost: map[Key]bool{}, MaybeStale: map[Key]bool{}}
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
	noted, err := syncedPast(dir, r.salt, r.end)
	if err != nil {
		return nil, err
	}
	r.synced = later(r.synced, noted)
	switch {
	case r.end.before(r.synced):
		return nil, Damaged(dir.segmentPath(r.end.segment),
			"the log breaks off after byte %d, but was synced up to byte %d of %s",
			r.end.offset, r.synced.offset, segmentName(r.synced.segment))
	case numbers[0] > r.oldest:
		detail := segmentName(numbers[0]-1) + ", which comes before it, is missing"
		return nil, &DamageError{Path: dir.segmentPath(numbers[0]), Detail: detail, cause: errOldestMissing}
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
	case opPut, opDelete:
		r.found.change(o)
	case opSynced:
		mark, _ := decodeStamp(o.value.Shared)
		r.marked = later(r.marked, mark.position)
	case opOldest:
		r.oldest = max(r.oldest, o.index)
	case opUnknown:
		r.oldest = max(r.oldest, r.numbers[0]) // it may stand where that was said
		r.found.Gap = true
		for k := range r.found.Values {
			r.found.MaybeStale[k] = true
		}
	case opSettled:
		r.found.Gap = false
		clear(r.found.MaybeStale)
	}
}

func (c *Contents) change(o *op) {
	delete(c.MaybeStale, o.key)
	delete(c.Lost, o.key)
	if o.lost {
		c.Lost[o.key] = true
	}
	switch {
	case o.kind == opDelete:
		delete(c.Values, o.key)
	case !o.lost || o.key.Space == pieceSpace: // a lost piece keeps its place among the others
		c.Values[o.key] = bytes.Clone(o.value.Shared)
	}
}

// syncedPast searches what lies past a position, and the outlines from there on, for notes of a sync.
func syncedPast(dir *Dir, s salt, from position) (synced position, err error) {
	numbers, err := dir.segmentsAndOutlines()
	if err != nil {
		return synced, err
	}
	for _, number := range numbers {
		if number < from.segment {
			continue
		}
		rest, err := readPastBadPages(dir.segmentPath(number))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return synced, err
		}
		if number == from.segment {
			rest = rest[min(from.offset, int64(len(rest))):]
		}
		for _, raw := range stampedRecords(rest, number, s, opSynced) {
			mark, _ := decodeStampOp(opSynced, number, raw)
			synced = later(synced, mark.position)
		}
		synced = later(synced, readOutline(dir, number, s).synced)
	}
	return synced, nil
}

// repair cuts off what was torn, syncs what a killed process left unsynced, and
// returns the last segment's file.
func (r *recovery) repair() (File, error) {
	if err := r.dir.makePrivate(); err != nil {
		return nil, err
	}
	for _, number := range r.numbers[len(r.index.segments):] {
		if err := r.dir.removeIfThere(segmentName(number)); err != nil {
			return nil, err
		}
	}
	for _, g := range r.index.segments {
		if err := r.syncRest(g); err != nil {
			return nil, err
		}
	}
	file, err := r.dir.disk.OpenFile(r.dir.segmentPath(r.end.segment), 0)
	if err != nil {
		return nil, err
	}
	err = errors.Join(file.Truncate(r.end.offset), file.Sync(), r.dir.Sync())
	if err == nil {
		err = r.renewOutlines()
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	if r.synced != r.end {
		r.dir.saveCheckpoint(stamp{r.salt, r.end})
	}
	return file, nil
}

// renewOutlines leaves one for each segment, as far as there is room, and no other.
func (r *recovery) renewOutlines() error {
	numbers, err := r.dir.numbered(outlinePrefix)
	if err != nil {
		return err
	}
	isUsed := func(number uint64) bool { return r.numbers[0] <= number && number <= r.end.segment }
	for _, number := range slices.DeleteFunc(numbers, isUsed) {
		if err := r.dir.Remove(outlineName(number)); err != nil {
			return err
		}
	}
	for _, g := range r.index.segments {
		r.outlineSize, err = renewOutline(r.dir, g, stamp{r.salt, r.end})
		if err != nil {
			return err
		}
	}
	return r.dir.Sync()
}

// syncRest writes and syncs what is not known to be synced. A sync alone would
// not do, since the last run may have ended after one had failed.
func (r *recovery) syncRest(g *segment) error {
	synced := later(r.synced, r.marked)
	if !synced.before(position{g.number, g.size}) {
		return nil
	}
	rest := span{0, g.size}
	if g.number == synced.segment {
		rest.from = synced.offset
	}
	file, err := r.dir.disk.OpenFile(r.dir.segmentPath(g.number), 0)
	if err != nil {
		return err
	}
	return errors.Join(rewrite(r.dir, segmentFile{g.number, file}, rest), file.Sync(), file.Close())
}
