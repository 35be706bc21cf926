package store

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store/log"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// Why a store does not open. It is left as it was.
var (
	ErrLocked  = log.ErrLocked
	ErrDamaged = log.ErrDamaged
	ErrNewer   = errors.New("was written by a newer attesa, and was left untouched; " +
		"upgrade, or choose another data_dir")
)

// Options say how a store is kept.
type Options struct {
	// Sync is how long a batch may stay unsynced after its commit has ended. With
	// 0, a commit ends only after the sync, which comes at once if somebody waits for
	// it, and otherwise within a second.
	Sync time.Duration
	// SetAside opens a damaged store with all that can be read, instead of failing.
	SetAside bool
	// ResultTTL is how long to keep the outcome of a wait that damage interrupts.
	ResultTTL time.Duration
	Wall      func() time.Time // the wall clock; time.Now if nil
	Log       *slog.Logger     // may be nil
}

// Contents are what a store held when it was opened. They are the caller's.
type Contents struct {
	Waits     []*wire.DurableWait
	Retained  []*Retained
	Records   map[string][]byte
	Queues    map[QueueID]*Queue // the broker's that have entries
	JobQueues map[QueueID]*Queue // the waiter's that have entries

	// Gap says that damage took changes of which nothing is known. Any queue may
	// lack entries, or have some that were removed, and any record be out of date.
	Gap bool

	lost, maybeStale map[log.Key]bool
	rewound          time.Duration
	kinds            map[log.Space]map[string][]byte
	clock            *clockRecord // nil in a new store
}

func noContents() Contents {
	return Contents{
		Records:   map[string][]byte{},
		Queues:    map[QueueID]*Queue{},
		JobQueues: map[QueueID]*Queue{},
		kinds:     map[log.Space]map[string][]byte{},
	}
}

// An opening is a store until it can be written.
type opening struct {
	*Store
	Options
}

// MakeDir creates the directory of a store, as Open would, and fails if it cannot.
func MakeDir(dir string) error { return log.DirAt(dir).Make() }

// Open checks and reads the store in dir, or creates one. One of an older format
// is migrated. On a disk that is full or read-only it succeeds, and Err says so.
func Open(dir string, options Options) (*Store, Contents, error) {
	if options.Wall == nil {
		options.Wall = time.Now
	}
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	s := &Store{dir: log.DirAt(dir)}
	s.dir.Busy = retainedSpace
	s.dir.Vital = isVital
	s.witness = &witness{dir: s.dir, wall: options.Wall, logger: options.Log, left: maxKeptRunning}
	o := opening{s, options}
	contents, err := o.lockAndRead()
	if err == nil {
		s.clock = resumeClock(&contents, options.Wall)
		o.settle(&contents)
		err = s.log.Start()
	}
	if err != nil {
		return nil, Contents{}, errors.Join(err, s.dir.Unlock())
	}
	contents.sort()
	return s, contents, nil
}

func (o opening) logOptions(prepare func() error) log.Options {
	return log.Options{
		Sync:      o.Sync,
		Pieced:    waitSpace,
		Prepare:   prepare,
		EachRound: o.recordIfDue,
		Witness:   o.witness,
		Logger:    o.Log,
	}
}

func (o opening) lockAndRead() (Contents, error) {
	switch err := o.dir.Lock(); {
	case log.IsUnwritable(err): // without the lock, what appears there later may be another's
		o.log = log.New(o.dir, o.logOptions(func() error { return err }))
		return noContents(), nil
	case errors.Is(err, ErrLocked):
		return Contents{}, fmt.Errorf("%s %w", o.dir.Path(markerName), err)
	case err != nil:
		return Contents{}, err
	}
	contents, err := o.read()
	if damage, isDamage := errors.AsType[*log.DamageError](err); isDamage && o.Options.SetAside {
		return o.salvage(damage)
	}
	return contents, err
}

func (o opening) read() (Contents, error) {
	marker := o.dir.Path(markerName)
	version, contents, err := readMarker(marker)
	if err != nil {
		return Contents{}, err
	}
	if version < firstLogFormat {
		o.log = log.New(o.dir, o.logOptions(sparingly(o.create)))
		return contents, nil
	}
	var found log.Contents
	o.log, found, err = log.Read(o.dir, o.logOptions(func() error {
		if err := o.migrate(version); err != nil {
			return err
		}
		version = formatVersion
		return os.Chmod(marker, 0o600) // it may have come back from a backup open to all
	}))
	if errors.Is(err, log.ErrNoSegments) {
		return Contents{}, log.Damaged(marker, "%v", err)
	}
	if err != nil {
		return Contents{}, err
	}
	contents, err = decodeContents(found)
	if err != nil {
		return Contents{}, log.Damaged(marker, "its log has a record that cannot be read: %v", err)
	}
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
