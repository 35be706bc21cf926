package store_test

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	bolt "go.etcd.io/bbolt"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func segment(n int) string { return fmt.Sprintf("attesa.segment.%08d", n) }

func requireRefused(t *testing.T, dir string, o store.Options, want error, file string) {
	t.Helper()
	before := filesIn(t, dir)
	if _, _, err := store.Open(dir, o); !errors.Is(err, want) ||
		!strings.Contains(err.Error(), filepath.Join(dir, file)) {
		t.Errorf("got %v, want the path of %s and %q", err, file, want)
	}
	if !maps.Equal(before, filesIn(t, dir)) {
		t.Error("the files were changed")
	}
}

// requireDamaged requires a start to fail, and one that may set the files aside to move all of them.
func requireDamaged(t *testing.T, dir, file string) {
	t.Helper()
	requireRefused(t, dir, store.Options{}, store.ErrDamaged, file)
	before := filesIn(t, dir)
	disk.Under(t, dir)
	s, contents, err := store.Open(dir, store.Options{SetAside: true})
	check(t, err)
	if len(contents.Waits)+len(contents.Retained)+len(contents.Records)+len(contents.Queues) > 0 ||
		!maps.Equal(before, filesIn(t, s.SetAside())) {
		t.Errorf("it must start empty, with the old files in %s", s.SetAside())
	}
	check(t, errors.Join(put(s, "fresh", "").Wait(), s.Close()))
	if got := contentsOf(t, dir).Records; len(got) != 1 {
		t.Errorf("the new store has %d records", len(got))
	}
}

func TestDamageInWhatWasSyncedStopsTheStartOrIsSalvaged(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, always)
	q := s.NewQueue(1)
	for _, size := range []int{4 << 20, 4 << 20, 100} {
		check(t, enqueue(s, strings.Repeat("x", size), q).Wait())
	}
	check(t, s.Close())
	good, last := filesIn(t, d.Dir), segment(3)
	zeros := func(text string) string { return strings.Repeat("\x00", len(text)) }
	empty := func(string) string { return "" }
	changeLetter := func(s string) string { return strings.Replace(s, "xxxx", "xyxx", 1) }
	for name, c := range map[string]struct {
		file   string
		spoil  func(string) string // nil removes the file
		blamed string
		lost   []uint64
	}{
		"an empty marker":         {marker, empty, marker, nil},
		"a zeroed marker":         {marker, zeros, marker, nil},
		"a zeroed first segment":  {segment(1), zeros, segment(1), []uint64{1}},
		"an empty last segment":   {last, empty, segment(2), []uint64{3}},
		"a zeroed last segment":   {last, zeros, segment(2), []uint64{3}},
		"a last segment cut off":  {last, func(s string) string { return s[:len(s)-1] }, last, nil},
		"a changed letter":        {segment(2), changeLetter, segment(2), []uint64{2}},
		"a missing first segment": {segment(1), nil, segment(2), []uint64{1}},
		"a missing middle one":    {segment(2), nil, segment(1), []uint64{2}},
		"a missing last one":      {last, nil, segment(2), []uint64{3}},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(good)
			delete(files, c.file)
			if c.spoil != nil {
				files[c.file] = c.spoil(good[c.file])
			}
			dir := dirWith(t, files)
			requireRefused(t, dir, store.Options{}, store.ErrDamaged, c.blamed)
			s, contents := salvage(t, dir)
			defer s.Close()
			if lost := lostIn(t, contents.Queues[1]); !slices.Equal(lost, c.lost) || contents.Queues[1].Len() != 3 {
				t.Errorf("of %d entries, %v are lost; want %v of 3", contents.Queues[1].Len(), lost, c.lost)
			}
			if got, want := *s.Damage(), (wire.Damage{Files: 1, Messages: len(c.lost)}); got != want {
				t.Errorf("it reports %#v", got)
			}
			if c.spoil != nil && !maps.Equal(filesIn(t, s.SetAside()), map[string]string{c.file: files[c.file]}) {
				t.Error("the damaged file was not kept")
			}
		})
	}
	t.Run("a backup of the marker alone", func(t *testing.T) {
		requireDamaged(t, dirWith(t, map[string]string{marker: good[marker]}), marker)
	})
}

func TestAfterAKillAFlippedBitIsDamageUpToTheLastSyncAndTornAfterIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, periodically)
		defer s.Close()
		put(s, "synced", "value")
		check(t, save(s, pendingWait(1)).Wait())
		synctest.Wait()
		const noteOfTheSync = 33
		synced := len(filesIn(t, d.Dir)[segment(1)]) - noteOfTheSync
		check(t, put(s, "unsynced", "value").Wait())
		good := filesIn(t, d.Dir)
		for at := 0; at < len(good[segment(1)]); at += 3 {
			files, spoiled := maps.Clone(good), []byte(good[segment(1)])
			spoiled[at] ^= 1 << (at % 8)
			files[segment(1)] = string(spoiled)
			dir := dirWith(t, files)
			disk.Under(t, dir)
			if at < synced {
				requireRefused(t, dir, store.Options{}, store.ErrDamaged, segment(1))
			} else if got := contentsOf(t, dir); len(got.Records) != 1 || len(got.Waits) != 1 {
				t.Fatalf("with byte %d changed: %q and %d waits", at, got.Records, len(got.Waits))
			}
		}
	})
}

func TestWhatIsNoDamageIsNeverSetAside(t *testing.T) {
	lenient := store.Options{SetAside: true}
	t.Run("a newer format", func(t *testing.T) {
		dir, _ := format1Dir(t, 1)
		editBolt(t, dir, func(tx *bolt.Tx) error {
			return errors.Join(tx.Bucket([]byte("meta")).Put([]byte("version"), []byte("4")),
				tx.DeleteBucket([]byte("waits")))
		})
		requireRefused(t, dir, lenient, store.ErrNewer, marker)
	})
	t.Run("another process", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		s, _ := open(t, dir, always)
		defer s.Close()
		requireRefused(t, dir, lenient, store.ErrLocked, marker)
	})
	t.Run("a process of an older release", func(t *testing.T) {
		t.Parallel()
		dir, _ := format1Dir(t, 1)
		db, err := bolt.Open(filepath.Join(dir, marker), 0o600, nil)
		check(t, err)
		defer db.Close()
		requireRefused(t, dir, lenient, store.ErrLocked, marker)
	})
	t.Run("a file that the system cannot read", func(t *testing.T) {
		dir := t.TempDir()
		check(t, os.Mkdir(filepath.Join(dir, marker), 0o700))
		if _, _, err := store.Open(dir, lenient); err == nil || errors.Is(err, store.ErrDamaged) {
			t.Errorf("got %v", err)
		}
	})
}

func TestHalfACreatedStoreIsNoDamage(t *testing.T) {
	dir := dirWith(t, map[string]string{marker + ".new": "half", segment(1): "half"})
	contentsOf(t, dir)
	if entries, _ := os.ReadDir(dir); len(entries) != 4 {
		t.Errorf("data_dir holds %v", entries)
	}
}

func TestMovingTheMarkerAwayStartsEmptyAndKeepsTheLog(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, always)
	put(s, "old", "")
	check(t, errors.Join(s.Close(), os.Remove(filepath.Join(dir, marker))))
	before := filesIn(t, dir)
	got := contentsOf(t, dir)
	if aside, _ := filepath.Glob(filepath.Join(dir, "orphaned-*")); len(got.Records) > 0 ||
		len(aside) != 1 || !maps.Equal(before, filesIn(t, aside[0])) {
		t.Errorf("got %q, and beside it %v", got.Records, aside)
	}
}

func TestFilesArePrivate(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows has no file modes")
	}
	dir := filepath.Join(t.TempDir(), "new", "data")
	for range 2 {
		contentsOf(t, dir)
		for name, want := range map[string]os.FileMode{
			".":                 0o700,
			marker:              0o600,
			segment(1):          0o600,
			"attesa.checkpoint": 0o600,
		} {
			info, err := os.Stat(filepath.Join(dir, name))
			check(t, err)
			if info.Mode().Perm() != want {
				t.Errorf("%s has mode %v, want %v", name, info.Mode().Perm(), want)
			}
			if name != "." {
				check(t, os.Chmod(filepath.Join(dir, name), 0o644)) // as if restored from a backup
			}
		}
	}
}

func TestANewDataDirIsSyncedIntoItsParent(t *testing.T) {
	parent, synced := disk.New(t), 0
	parent.SetHook(func(call disk.Call) error {
		if call == disk.SyncDir {
			synced++
		}
		return nil
	})
	for range 2 {
		contentsOf(t, filepath.Join(parent.Dir, "lib", "attesa"))
	}
	if synced != 1 {
		t.Errorf("the directory that gained one was synced %d times", synced)
	}
}
