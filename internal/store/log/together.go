package log

import (
	"sync"
	"sync/atomic"
)

// A joining makes one batch of a round, for work whose batches come from several places.
type joining struct {
	open  sync.RWMutex // read-locked by such work, and locked while the writer takes a round
	asked atomic.Bool
}

// Together calls work, and stores all batches that are applied meanwhile whole or not
// at all through a crash. The writer takes nothing until then, so work must not wait for
// a commit or call Together, and the caller must hold no lock.
func (l *Log) Together(work func()) {
	if l.writer == nil {
		work()
		return
	}
	j := &l.writer.joining
	j.open.RLock()
	defer j.open.RUnlock()
	j.asked.Store(true)
	work()
}

// join is for the ops of a round that is being taken. The caller holds open.
func (j *joining) join(ops []op) {
	if !j.asked.Swap(false) {
		return
	}
	for i := range ops {
		ops[i].more = i < len(ops)-1
	}
}
