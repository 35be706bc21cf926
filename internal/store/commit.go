package store

import (
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"
)

// writeBehind is how often retained messages and failed writes are attended to.
const writeBehind = 500 * time.Millisecond

// maxHeld is the number of failed writes past which those that only take their
// turn are dropped. The others are bounded by the number of waits.
const maxHeld = 20_000

func (s *Store) run() {
	defer close(s.stopped)
	tick := time.NewTicker(writeBehind)
	defer tick.Stop()
	var failed []Write
	for closed := false; !closed; {
		due := false
		select {
		case <-s.wake:
		case <-tick.C:
			due = true
		}
		s.mu.Lock()
		c := s.next
		s.next, closed = nil, s.closed
		s.mu.Unlock()

		if c != nil {
			s.putRetainedFirst(c.writes)
			failed, s.lost = s.commit(append(failed, c.writes...))
			c.err = s.lost
			close(c.done)
		} else if failed != nil {
			failed, s.lost = s.commit(failed)
		}
		if due || closed {
			// After a failure, recording the clock finds out whether the disk is mended.
			_ = s.writeRetained(failed == nil && (closed || s.Err() != nil || s.hasWaits && s.stale())) // Err has it
		}
	}
}

// putRetainedFirst writes the retained messages if any of writes must come after
// them. If that fails, those writes only take their turn, to hear of it.
func (s *Store) putRetainedFirst(writes []Write) {
	if !slices.ContainsFunc(writes, func(w Write) bool { return w.AfterRetained }) {
		return
	}
	err := s.writeRetained(false)
	if err == nil {
		return
	}
	for i, w := range writes {
		if !w.AfterRetained {
			continue
		}
		if writes[i] = (Write{Once: true}); w.Then != nil {
			writes[i].Then = func(error) { w.Then(err) }
		}
	}
}

// commit returns the writes that must be tried again, and why.
func (s *Store) commit(writes []Write) ([]Write, error) {
	var err error
	if slices.ContainsFunc(writes, Write.changes) {
		err = s.update(func(tx *bolt.Tx) error { return s.putWaits(tx.Bucket(waitsBucket), writes) })
	}
	var again []Write
	for _, w := range writes {
		switch {
		case err != nil && !w.Once:
			if w.changes() || len(again) < maxHeld {
				again = append(again, w)
			}
		case w.Then != nil:
			w.Then(err)
		}
	}
	switch {
	case again == nil:
		return nil, nil
	case slices.ContainsFunc(writes, func(w Write) bool { return w.Once && w.changes() }):
		return s.commit(again) // a full disk may have room for outcomes, though not for new waits too
	default:
		return again, err
	}
}

func (s *Store) putWaits(bucket *bolt.Bucket, writes []Write) error {
	records := map[string]*waitRecord{}
	for _, w := range writes {
		if w.Save != nil {
			records[string(waitKey(w.Save.Key))] = recordWait(w.Save)
		} else if w.Forget != nil {
			records[string(waitKey(*w.Forget))] = nil
		}
	}
	err := putAll(bucket, records)
	s.hasWaits = bucket.Sequence() > 0
	return err
}

// putAll writes records, or deletes the nil ones, in the order of their keys:
// in any other, a large transaction takes bbolt quadratic time. The bucket's
// sequence counts its records, so that reading notices if one has vanished.
func putAll[R record](bucket *bolt.Bucket, records map[string]*R) error {
	count := bucket.Sequence()
	for _, key := range slices.Sorted(maps.Keys(records)) {
		if bucket.Get([]byte(key)) != nil {
			count--
		}
		if records[key] != nil {
			count++
		}
		if err := put(bucket, []byte(key), records[key]); err != nil {
			return err
		}
	}
	return bucket.SetSequence(count)
}

func put[R record](bucket *bolt.Bucket, key []byte, r *R) error {
	if r == nil {
		return bucket.Delete(key)
	}
	value, err := encode(r)
	if err != nil {
		return err
	}
	return bucket.Put(key, value)
}

// writeRetained has a transaction of its own, so that large retained messages on
// a full disk cannot hold outcomes up. With nothing to write, it still records
// the clock if that has stepped, or if always is set.
func (s *Store) writeRetained(always bool) error {
	s.mu.Lock()
	changes := s.retained
	s.retained = nil
	s.mu.Unlock()
	if s.db == nil || changes == nil && !always && !s.stepped() {
		return nil
	}
	records := make(map[string]*Retained, len(changes))
	for topic, message := range changes {
		records[string(keyOf(topic))] = message
	}
	err := s.update(func(tx *bolt.Tx) error { return putAll(tx.Bucket(retainedBucket), records) })
	if err == nil || changes == nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.Copy(changes, s.retained) // what has changed since is newer
	s.retained = changes
	return err
}

// update runs one transaction, which records the clock too. Its error names no
// path, because clients are told of it.
func (s *Store) update(change func(*bolt.Tx) error) error {
	err, now := s.unwritable, s.record()
	if err == nil {
		err = s.db.Update(func(tx *bolt.Tx) error {
			return errors.Join(change(tx), put(tx.Bucket(metaBucket), clockKey, &now))
		})
	}
	if err == nil {
		s.last = now
	}
	s.mu.Lock()
	before := s.failure
	s.failure = err
	s.mu.Unlock()
	switch {
	case err != nil && before == nil:
		s.log.Error("data_dir cannot be written; new durable waits are refused, and outcomes are held until it can", "error", err)
	case err == nil && before != nil:
		s.log.Info("data_dir can be written again")
	}
	return withoutPath(err)
}

// withoutPath keeps an error's last part, as in "no space left on device". It
// goes by the text, because bbolt does not wrap all of its causes.
func withoutPath(err error) error {
	if err == nil {
		return nil
	}
	parts := strings.Split(err.Error(), ": ")
	return errors.New(parts[len(parts)-1])
}
