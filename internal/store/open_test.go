package store

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"
)

// filledDir returns a closed store whose records need several pages.
func filledDir(t *testing.T) string {
	dir := t.TempDir()
	s, _ := open(t, dir, time.Now)
	for n := range 60 {
		s.Queue(Write{Save: pendingWait(n)})
	}
	s.Retain("camera", &Retained{Topic: "camera", Payload: make([]byte, 6000)})
	check(t, s.Close())
	return dir
}

func requireRefused(t *testing.T, dir string, want error) {
	t.Helper()
	before := readFile(t, dir)
	if _, _, err := Open(dir, Options{Wall: time.Now, Log: quiet}); !errors.Is(err, want) || !strings.Contains(err.Error(), filepath.Join(dir, fileName)) {
		t.Errorf("got %v, want the path and %q", err, want)
	}
	if !bytes.Equal(before, readFile(t, dir)) {
		t.Error("the file was changed")
	}
}

func edited(t *testing.T, file []byte, edit func(*bolt.Tx) error) string {
	dir := dirWith(t, file)
	db, err := bolt.Open(filepath.Join(dir, fileName), 0o600, nil)
	check(t, err)
	check(t, errors.Join(db.Update(edit), db.Close()))
	return dir
}

func TestADamagedFileIsRefusedAndLeftAlone(t *testing.T) {
	good := readFile(t, filledDir(t))
	for name, dir := range map[string]string{
		"empty":             dirWith(t, nil),
		"text":              dirWith(t, []byte("listeners: []\n")),
		"zeros":             dirWith(t, make([]byte, len(good))),
		"cut short":         dirWith(t, good[:3*os.Getpagesize()]),
		"only its headers":  dirWith(t, slices.Concat(good[:2*os.Getpagesize()], make([]byte, len(good)))),
		"a changed letter":  dirWith(t, bytes.ReplaceAll(good, []byte("job-17"), []byte("job-71"))),
		"a record missing":  edited(t, good, func(tx *bolt.Tx) error { return tx.Bucket(waitsBucket).Delete(waitKey(pendingWait(3).Key)) }),
		"another program's": edited(t, good, func(tx *bolt.Tx) error { return tx.DeleteBucket(metaBucket) }),
	} {
		t.Run(name, func(t *testing.T) { requireRefused(t, dir, ErrDamaged) })
	}
}

func TestANewerFileIsRefusedAndLeftAlone(t *testing.T) {
	requireRefused(t, edited(t, readFile(t, filledDir(t)), func(tx *bolt.Tx) error {
		return errors.Join(tx.Bucket(metaBucket).Put(versionKey, []byte("2")), tx.DeleteBucket(waitsBucket))
	}), ErrNewer)
}

func TestALockedFileIsRefusedAndLeftAlone(t *testing.T) {
	dir := filledDir(t)
	db, err := bolt.Open(filepath.Join(dir, fileName), 0o600, nil)
	check(t, err)
	defer db.Close()
	requireRefused(t, dir, ErrLocked)
}

func TestHalfACreatedFileIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	check(t, os.WriteFile(filepath.Join(dir, fileName+".new"), []byte("half"), 0o600))
	s, _ := open(t, dir, time.Now)
	check(t, s.Close())
	if entries, _ := os.ReadDir(dir); len(entries) != 1 {
		t.Errorf("data_dir holds %v", entries)
	}
}

func TestAFlippedBitIsRefusedOrChangesNoRecord(t *testing.T) {
	dir := filledDir(t)
	good, want := readFile(t, dir), contentsOf(t, dir)
	path, pageSize := filepath.Join(dir, fileName), os.Getpagesize()
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	random, refused := rand.New(rand.NewPCG(5, 1)), 0
	for range 600 {
		// Most flips go to the start of a page, where its structure is. The first two
		// pages are spared: bbolt takes damage there for a commit that was cut off.
		page := 2 + random.IntN(len(good)/pageSize-2)
		at := page*pageSize + random.IntN([]int{16, 128, pageSize}[random.IntN(3)])
		_, err := file.WriteAt([]byte{good[at] ^ 1<<random.IntN(8)}, int64(at))
		check(t, err)
		switch got, err := read(path); {
		case errors.Is(err, ErrDamaged) || errors.Is(err, ErrNewer):
			refused++
		case err != nil || !reflect.DeepEqual(got.Waits, want.Waits) || !reflect.DeepEqual(got.Retained, want.Retained):
			t.Fatalf("with byte %d changed: %d waits, %d retained messages, error %v", at, len(got.Waits), len(got.Retained), err)
		}
		_, err = file.WriteAt(good[at:at+1], int64(at))
		check(t, err)
	}
	if refused == 0 {
		t.Error("no flip was noticed")
	}
}

func TestAFileThatHasGrownAndShrunkIsNotTakenForDamaged(t *testing.T) {
	dir, random := t.TempDir(), rand.New(rand.NewPCG(6, 1))
	for _, waits := range []int{5000, 30, 0, 2000, 1} {
		s, before := open(t, dir, time.Now)
		for _, w := range before.Waits {
			s.Queue(Write{Forget: &w.Key})
		}
		for range waits {
			s.Queue(Write{Save: pendingWait(random.Int())})
		}
		s.Retain("camera", &Retained{Topic: "camera", Payload: make([]byte, waits*1000)})
		check(t, s.Close())
		if got := contentsOf(t, dir); len(got.Waits) != waits || len(got.Retained[0].Payload) != waits*1000 {
			t.Fatalf("%d waits came back, want %d and the retained message", len(got.Waits), waits)
		}
	}
}
