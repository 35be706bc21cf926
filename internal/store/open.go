package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Why a store does not open. It is left as it was.
var (
	ErrLocked  = errors.New("is in use by another process; stop that one, or choose another data_dir")
	ErrDamaged = errors.New("is damaged, and was left untouched; restore data_dir from a backup, or move its files away to start empty, as on_damaged_data: set_aside does")
	ErrNewer   = errors.New("was written by a newer attesa, and was left untouched; upgrade, or choose another data_dir")
)

// A damageError is ErrDamaged, with the file and what is wrong with it.
type damageError struct{ path, detail string }

func damaged(path, format string, args ...any) error {
	return &damageError{path, fmt.Sprintf(format, args...)}
}

func (e *damageError) Error() string { return fmt.Sprintf("%s %v (%s)", e.path, ErrDamaged, e.detail) }
func (e *damageError) Unwrap() error { return ErrDamaged }

// Options say how a store is kept.
type Options struct {
	// Sync is how long a batch may stay unsynced after its commit has ended. With
	// 0, a commit ends only after the sync.
	Sync time.Duration
	// SetAside starts empty beside a damaged store, instead of failing.
	SetAside bool
	Wall     func() time.Time // the wall clock; time.Now if nil
	Log      *slog.Logger     // may be nil
}

// Contents are what a store held when it was opened. They are the caller's.
type Contents struct {
	Waits    []*wire.DurableWait
	Retained []*Retained
	Records  map[string][]byte
	Queues   map[QueueID]*Queue // those with entries
	clock    *clockRecord       // nil in a new store
}

// Open checks and reads the store in dir, or creates one. One of an older format
// is migrated. On a disk that is full or read-only it succeeds, and Err says so.
func Open(dir string, o Options) (*Store, Contents, error) {
	if o.Wall == nil {
		o.Wall = time.Now
	}
	s := &Store{
		dir: &directory{name: dir, disk: diskOf(dir)}, log: cmp.Or(o.Log, slog.New(slog.DiscardHandler)),
		index: newIndex(), wake: make(chan struct{}, 1), lastApplied: finishedCommit(nil),
	}
	s.syncDelay.Store(int64(o.Sync))
	w := &writer{Store: s, tail: newAppender(s.dir, s.index), syncer: &syncer{store: s, delay: o.Sync, wake: make(chan struct{}, 1)}}
	contents, err := w.load(o)
	if err != nil {
		return nil, Contents{}, errors.Join(err, s.dir.unlock())
	}
	if err := w.appendTaken(); isUnwritable(err) {
		w.setFailed(err)
	} else if err != nil {
		return nil, Contents{}, errors.Join(err, s.dir.unlock())
	}
	s.clock = resumeClock(&contents, o.Wall)
	contents.Queues = s.resumeQueues()
	contents.sort()
	w.submit()
	s.running.Go(w.run)
	s.running.Go(w.syncer.run)
	return s, contents, nil
}

// load reads the store, and sets what has to be done before the first write.
func (w *writer) load(o Options) (Contents, error) {
	if err := w.dir.createAndLock(); isUnwritable(err) {
		w.prepare = func() error { return err } // without the lock, what appears there later may be another's
		return Contents{Records: map[string][]byte{}}, nil
	} else if err != nil {
		return Contents{}, err
	}
	contents, err := w.read()
	damage, isDamage := errors.AsType[*damageError](err)
	if !o.SetAside || !isDamage {
		return contents, err
	}
	names, err := w.dir.logFiles()
	if err == nil {
		w.setAside, err = w.dir.moveAside("damaged", o.Wall(), append([]string{markerName}, names...))
	}
	if err != nil {
		return Contents{}, errors.Join(damage, err)
	}
	w.log.Error("data_dir was damaged, so its files were set aside and the service starts empty", "moved_to", w.setAside, "file", damage.path, "damage", damage.detail)
	w.index.reset()
	return w.read()
}

func (w *writer) read() (Contents, error) {
	version, contents, err := readMarker(w.dir.path(markerName))
	if err != nil {
		return Contents{}, err
	}
	if version < formatVersion {
		w.prepare = sparingly(w.createAndResume)
		contents.Records = map[string][]byte{}
		return contents, nil
	}
	r, err := recoverLog(w.dir, w.index)
	if err != nil {
		return Contents{}, err
	}
	stored := readPieces(r.values)
	if contents, err = decodeContents(r.values); err != nil {
		return Contents{}, damaged(w.dir.path(markerName), "its log has a record that cannot be read: %v", err)
	}
	for _, wait := range contents.Waits {
		stored.complete(wait)
	}
	w.tail.pieces, r.values = stored, nil
	w.prepare = func() error { return w.resume(r) }
	return contents, nil
}

// sparingly keeps a long attempt that fails from taking more than a tenth of the time.
func sparingly(attempt func() error) func() error {
	var next time.Time
	var err error
	return func() error {
		if began := time.Now(); !began.Before(next) {
			err = attempt()
			next = began.Add(10 * time.Since(began))
		}
		return err
	}
}

// createAndResume may come long after the start, so it reads the old store again.
func (w *writer) createAndResume() error {
	version, contents, err := readMarker(w.dir.path(markerName))
	if err == nil && version < formatVersion {
		err = w.create(&contents)
	}
	if err != nil {
		return err
	}
	if version == 1 {
		w.log.Info("data_dir was migrated to format 2, which older releases cannot open", "waits", len(contents.Waits), "retained", len(contents.Retained))
	}
	w.index.reset()
	r, err := recoverLog(w.dir, w.index)
	if err != nil {
		return err
	}
	return w.resume(r)
}

// resume makes a recovered log ready for writing.
func (w *writer) resume(r *recovery) error {
	file, err := r.repair()
	if err != nil {
		return err
	}
	w.tail.salt, w.tail.file, w.tail.opened = r.salt, file, []segmentFile{{r.end.segment, file}}
	w.marked = r.end
	w.syncer.resume(stamp{r.salt, r.end})
	return nil
}

func (s *Store) resumeQueues() map[QueueID]*Queue {
	queues := make(map[QueueID]*Queue, len(s.index.queues))
	for id, found := range s.index.queues {
		q := &Queue{store: s, id: id, next: found.next, unwritten: found.next, sizes: sizeWindow{first: found.runs[0].first}}
		for _, r := range found.runs {
			q.live.add(run{first: r.first, end: r.end})
			q.length += int(r.end - r.first)
		}
		q.grow(found.bytes)
		queues[id] = q
	}
	_, _, s.queuedOnDisk = s.index.totals()
	return queues
}
