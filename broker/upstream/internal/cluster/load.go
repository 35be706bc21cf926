package cluster

// This file puts the records together from their stream.

import (
	"errors"
	"fmt"
	"time"
)

// A loading is the stream of records, as far as it has been read.
type loading struct {
	index *index
	since uint64 // no message has been missing from here on
	last  uint64

	frame  []byte // what has come of the next
	start  uint64 // its first message
	holder string

	state   label     // of the last frame that has a clock
	stateAt time.Time // when that was stored
}

var errNewer = errors.New("it was written by a newer attesa; upgrade this waiter")

func (l *loading) take(e entry) error {
	if l.index == nil || e.seq != l.last+1 { // the last holder has trimmed it meanwhile
		*l = loading{index: newIndex(), since: e.seq}
	}
	l.last = e.seq
	label := labelOf(e.header)
	if label.Version > formatVersion {
		return errNewer
	}
	if label.Holder != l.holder || l.start == 0 { // a frame that its holder did not finish counts for nothing
		l.frame, l.start, l.holder = l.frame[:0], e.seq, label.Holder
	}
	if label.Holder == "" {
		return nil
	}
	l.frame = append(l.frame, e.data...)
	if label.More {
		return nil
	}
	changes, err := decodeFrame(l.frame)
	if err != nil {
		return fmt.Errorf("its message %d cannot be read: %w", e.seq, err)
	}
	l.index.add(l.start, changes)
	l.start = 0
	if label.Clock != 0 {
		l.state, l.stateAt = label, e.time
	}
	return nil
}

// check fails if a frame that counts was not there.
func (l *loading) check() error {
	if l.since == 1 || l.state.First >= l.since {
		return nil
	}
	return fmt.Errorf("its messages before %d are missing, so holds and outcomes may be forgotten; "+
		"restore the stream, or delete it to start afresh", l.since)
}

// clockAt returns the service's time at a moment on the stream's clock. It never goes back.
func (l *loading) clockAt(moment time.Time) time.Duration {
	if l.state.Clock == 0 {
		return time.Second // a deadline of 0 means none
	}
	const longestStop = 365 * 24 * time.Hour // so that a clock which jumps from 1970 cannot overflow this one
	return l.state.Clock + min(max(0, moment.Sub(l.stateAt)), longestStop)
}
