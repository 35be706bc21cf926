package store

import (
	"crypto/rand"
	"errors"
	"os"
	"time"
)

// create makes a store of this format that holds contents, in place of one of
// format 1 or of none. The marker is written first but gets its name last, so
// that a crash leaves the old store, and a draft that shows the log to be unfinished.
func (s *Store) create(contents *Contents) error {
	dir := s.dir
	if err := s.clearLog(); err != nil {
		return err
	}
	err := writeMarker(dir.path(draftName))
	if err == nil {
		err = dir.sync()
	}
	if err == nil {
		err = writeLog(dir, contents)
	}
	if err != nil {
		return errors.Join(s.clearLog(), err) // which gives the space back
	}
	if err := os.Rename(dir.path(draftName), dir.path(markerName)); err != nil {
		return err
	}
	return dir.sync()
}

// clearLog removes an unfinished log. A finished one, whose marker was moved away
// or replaced by an older backup, is kept aside.
func (s *Store) clearLog() error {
	dir := s.dir
	names, err := dir.logFiles()
	if err != nil {
		return err
	}
	if !dir.has(draftName) {
		if len(names) == 0 {
			return nil
		}
		aside, err := dir.moveAside("orphaned", time.Now(), names)
		if err == nil {
			s.log.Warn("data_dir had a log without its "+markerName+", which is not used and was moved", "to", aside)
		}
		return err
	}
	for _, name := range names {
		if err := dir.disk.Remove(dir.path(name)); err != nil {
			return err
		}
	}
	if err := dir.sync(); err != nil {
		return err
	}
	return os.Remove(dir.path(draftName))
}

func writeLog(dir *directory, contents *Contents) error {
	var b Batch
	for _, m := range contents.Retained {
		b.Retain(m.Topic, m)
	}
	for _, w := range contents.Waits {
		b.ops = append(b.ops, op{kind: opPut, key: waitKey(w.Key), turn: &turn{Write: Write{Save: w}}})
	}
	if contents.clock != nil {
		b.ops = append(b.ops, op{kind: opPut, key: key{space: clockSpace}, value: contents.clock.encode()})
	}
	tail := newAppender(dir, newIndex())
	_, _ = rand.Read(tail.salt[:]) // it never fails
	err := tail.startSegment()
	if err == nil {
		_, err = tail.appendAll(b.ops)
	}
	for _, file := range tail.takeOpened() {
		if err == nil {
			err = file.Sync()
		}
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return err
	}
	dir.saveCheckpoint(stamp{tail.salt, tail.end()})
	return dir.sync()
}
