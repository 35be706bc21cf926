package log

import (
	"cmp"
	"crypto/rand"
	"errors"
	"log/slog"
	"math"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/queue"
)

// Options say how a log is kept.
type Options struct {
	// Sync is how long a batch may stay unsynced after its commit has ended. With
	// 0, a commit ends only after the sync, which comes at once if somebody waits for
	// it, and otherwise within a second.
	Sync time.Duration
	// Pieced is the one space whose values may have an [Encoder.Bulk].
	Pieced Space
	// Prepare is called before the first write, and again until it succeeds.
	Prepare func() error
	// EachRound may set a key at the end of each round of writing. It is called
	// under the log's lock, and by one goroutine.
	EachRound func(Round) (k Key, value []byte, due bool)
	// Witness hears of the damage that is found, and mended, while the log runs.
	Witness Witness
	Logger  *slog.Logger // may be nil
}

// A Round is what the writer is about to write at one time.
type Round struct {
	Changes bool // it is not empty
	Synced  bool // some of its changes are synced whatever [Options.Sync] says
	Tick    bool // half a second has passed since the last that said so
	Probe   bool // writing failed, and only another write can show that it no longer does
	Last    bool

	index *index
}

// Keys counts those that were written in a space.
func (r Round) Keys(s Space) int { return r.index.counts[s] }

// Contents are what a log held when it was read. They are the caller's.
type Contents struct {
	Values map[Key][]byte
	Pieces map[Key][]byte     // as much of each [Encoder.Bulk] as its value lacks; the log's own
	Queues map[QueueID]*Queue // those with entries

	// Lost has the keys whose last value damage took. Values may have an earlier one.
	Lost map[Key]bool
	// Gap says that damage took changes of which nothing is known. The keys in
	// MaybeStale are older, so those may have changed them. Both last until [Batch.Settle].
	Gap        bool
	MaybeStale map[Key]bool
}

func newLog(dir *Dir, o Options) *Log {
	l := &Log{
		dir:         dir,
		logger:      cmp.Or(o.Logger, slog.New(slog.DiscardHandler)),
		index:       newIndex(),
		witness:     o.Witness,
		wake:        queue.NewSignal(),
		lastApplied: finishedCommit(nil),
	}
	l.syncDelay.Store(int64(o.Sync))
	l.spaceForQueues.Store(math.MaxInt64)
	tail := newAppender(dir, l.index)
	l.writer = &writer{
		Log:       l,
		tail:      tail,
		syncer:    &syncer{log: l, unsynced: &tail.unsynced, wake: queue.NewSignal()},
		eachRound: o.EachRound,
	}
	return l
}

// Read checks and reads the log in a locked directory. It writes nothing before [Log.Start].
func Read(dir *Dir, o Options) (*Log, Contents, error) {
	l := newLog(dir, o)
	r, err := recoverLog(dir, l.index)
	if err != nil {
		return nil, Contents{}, err
	}
	w := l.writer
	l.salt = r.salt
	contents := r.found
	r.found = Contents{}
	w.tail.pieces = takePieces(&contents, o.Pieced)
	contents.Pieces, contents.Queues = w.tail.pieces.written, l.resumeQueues()
	w.prepare = func() error {
		if err := o.Prepare(); err != nil {
			return err
		}
		return w.resume(r)
	}
	return l, contents, nil
}

// New returns a log whose files [Options.Prepare] has yet to [Create]. Until it
// has, the log holds its changes as on a failing disk.
func New(dir *Dir, o Options) *Log {
	l := newLog(dir, o)
	l.writer.prepare = func() error {
		if err := o.Prepare(); err != nil {
			return err
		}
		l.index.reset()
		r, err := recoverLog(dir, l.index)
		if err != nil {
			return err
		}
		l.salvaging.Lock()
		l.salt = r.salt
		l.salvaging.Unlock()
		return l.writer.resume(r)
	}
	return l
}

// Create writes and syncs a new log that has b's keys.
func Create(dir *Dir, b *Batch) error {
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
	return dir.Sync()
}

// Start begins writing. On a disk that is full or read-only it succeeds, and Err says so.
func (l *Log) Start() error {
	w := l.writer
	if err := w.appendTaken(); IsUnwritable(err) {
		w.setFailed(err)
	} else if err != nil {
		return err
	}
	w.submit()
	if w.prepare == nil {
		w.measureSpace(true)
	}
	l.running.Go(w.run)
	l.running.Go(w.syncer.run)
	return nil
}

// resume makes a recovered log ready for writing.
func (w *writer) resume(r *recovery) error {
	file, err := r.repair()
	if err != nil {
		return err
	}
	w.tail.salt, w.tail.file = r.salt, file
	w.tail.opened = []segmentFile{{r.end.segment, file}}
	w.tail.outline = &outliner{
		dir:     w.dir,
		segment: r.end.segment,
		size:    r.outlineSize,
		from:    r.end.offset,
		synced:  stamp{r.salt, r.end},
	}
	w.marked = r.end
	w.syncer.resume(stamp{r.salt, r.end})
	return nil
}

func (l *Log) resumeQueues() map[QueueID]*Queue {
	queues := make(map[QueueID]*Queue, len(l.index.queues))
	for id, found := range l.index.queues {
		q := l.NewQueue(id)
		q.next, q.unwritten = found.next, found.next
		q.sizes.first = found.runs[0].first
		for _, r := range found.runs {
			q.live.add(run{first: r.first, end: r.end})
			q.length += int(r.end - r.first)
		}
		q.grow(found.bytes)
		queues[id] = q
	}
	_, _, l.queuedOnDisk = l.index.totals()
	return queues
}
