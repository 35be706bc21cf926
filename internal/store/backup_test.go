package store_test

import (
	"bytes"
	"errors"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

func backUp(t testing.TB, dir string) (restored string) {
	var archive bytes.Buffer
	check(t, store.Backup(dir, &archive))
	return disk.Unpack(t, &archive)
}

// The backups are taken in the middle of the store's own calls, those of compaction too.
func TestABackupHasAllThatWasAcknowledgedWhateverTheStoreIsDoing(t *testing.T) {
	d := disk.New(t)
	s, contents := open(t, d.Dir, always)
	w, luck := newWorkload(t, s, contents, seeded(4)), seeded(5)
	history := []model{maps.Clone(w.now)}
	var mu sync.Mutex
	var acknowledged int64
	var backups []cut
	removals := 0
	d.SetHook(func(call disk.Call) error {
		mu.Lock()
		defer mu.Unlock()
		if call == disk.Remove {
			removals++
		}
		odds := map[disk.Call]int{disk.Write: 200, disk.Open: 4, disk.Remove: 1}[call]
		if odds > 0 && luck.IntN(odds) == 0 {
			backups = append(backups, cut{backUp(t, d.Dir), acknowledged})
		}
		return nil
	})
	for step := range int64(1000) {
		commit, _ := w.step()
		history = append(history, maps.Clone(w.now))
		if step%5 == 0 {
			check(t, commit.Wait())
			mu.Lock()
			acknowledged = step + 1
			mu.Unlock()
		}
	}
	check(t, s.Close())
	if removals == 0 || len(backups) < 3 {
		t.Fatalf("%d backups were taken, and %d files compacted", len(backups), removals)
	}
	for i, b := range backups {
		disk.Under(t, b.dir)
		s, contents := open(t, b.dir, always)
		got := modelOf(t, contents)
		if !slices.ContainsFunc(history[b.atLeast:], func(m model) bool { return maps.Equal(m, got) }) {
			t.Errorf("backup %d has no state from step %d on", i, b.atLeast)
		}
		check(t, s.Close())
	}
}

// An interruptedWriter calls between before its first write.
type interruptedWriter struct {
	io.Writer
	between func()
}

func (w *interruptedWriter) Write(data []byte) (int, error) {
	if len(data) > 10 && w.between != nil { // the first ten are gzip's header
		w.between()
		w.between = nil
	}
	return w.Writer.Write(data)
}

func TestABackupOutlastsTheRemovalOfAllThatItHasYetToCopy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := disk.New(t)
		s, _ := open(t, d.Dir, always)
		defer s.Close()
		q, message := s.NewQueue(1), strings.Repeat("x", 1<<20)
		for range 10 {
			check(t, enqueue(s, message, q).Wait())
		}
		var archive bytes.Buffer
		check(t, store.Backup(d.Dir, &interruptedWriter{&archive, func() {
			apply(s, func(b *store.Batch) { b.Drop(q) })
			pass(time.Second)
		}}))
		if _, kept := filesIn(t, d.Dir)[segment(2)]; kept {
			t.Error("compaction did not overtake the backup")
		}
		restored, contents := open(t, disk.Unpack(t, &archive), always)
		defer restored.Close()
		if got := messagesIn(t, contents.Queues[1]); len(got) != 10 || got[9] != message {
			t.Errorf("it has %d messages", len(got))
		}
	})
}

func TestOnlyARestoredStoreKnowsItselfRewound(t *testing.T) {
	dir := t.TempDir()
	s, _ := open(t, dir, always)
	check(t, retain(s, "valve", "shut").Wait())
	restored := backUp(t, dir)
	check(t, s.Close())
	rewoundAt := func(dir string) time.Duration {
		s, _ := open(t, dir, always)
		at, ever := s.Rewound()
		if ever != (at > 0) || s.Damage() != nil {
			t.Errorf("got %v, %t and %v", at, ever, s.Damage())
		}
		check(t, s.Close())
		return at
	}
	if first, second := rewoundAt(restored), rewoundAt(restored); first == 0 || second != first || rewoundAt(dir) != 0 {
		t.Errorf("the restored store says %v and then %v", first, second)
	}
}

func TestABackupOfAnOlderFormatOpens(t *testing.T) {
	first, _ := format1Dir(t, 10)
	for _, dir := range []string{first, dirWith(t, filesIn(t, format2Fixture))} {
		if got, want := summaryOf(contentsOf(t, backUp(t, dir))),
			summaryOf(contentsOf(t, dir)); got != want || got == "" {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestNeitherDamageNorHalfABackupPassesForWhole(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, always)
	for _, text := range []string{"FIRST" + strings.Repeat(".", 4<<20), "LAST"} {
		check(t, retain(s, text[:4], text).Wait())
	}
	check(t, s.Close())
	half := backUp(t, d.Dir)
	check(t, os.Remove(filepath.Join(half, segment(2))))
	requireRefused(t, half, store.Options{}, store.ErrDamaged, segment(1))

	for file, text := range map[string]string{segment(1): "FIRST", segment(2): "LAST"} {
		dir := d.Copy(t)
		spoil(t, dir, file, text)
		if err := store.Backup(dir, io.Discard); !errors.Is(err, store.ErrDamaged) ||
			!strings.Contains(err.Error(), file) {
			t.Errorf("with %s damaged: %v", file, err)
		}
	}
	if err := store.Backup(t.TempDir(), io.Discard); !errors.Is(err, store.ErrNoStore) {
		t.Errorf("of an empty directory: %v", err)
	}
}
