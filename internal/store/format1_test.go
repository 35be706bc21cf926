package store_test

import (
	"bytes"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

const marker = "attesa.db"

func editBolt(t *testing.T, dir string, edit func(*bolt.Tx) error) string {
	db, err := bolt.Open(filepath.Join(dir, marker), 0o600, &bolt.Options{NoSync: true})
	check(t, err)
	check(t, errors.Join(db.Update(edit), db.Close()))
	return dir
}

func format1Key(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}

// format1Dir returns a store of format 1 whose records need several pages, and what it holds.
func format1Dir(t *testing.T, retainedSize int) (dir string, want store.Contents) {
	records := map[string]map[string]any{"waits": {}, "retained": {}}
	for n := range 60 {
		w := pendingWait(n)
		want.Waits = append(want.Waits, w)
		records["waits"][w.ReplyTo+"\x00"+w.ID] = map[string]any{
			"reply_to": w.ReplyTo,
			"id":       w.ID,
			"request":  w.Request,
			"since_ns": w.Since,
		}
	}
	for n := range 3 {
		m := &store.Retained{Topic: fmt.Sprint("camera", n), Payload: make([]byte, retainedSize), QoS: 1}
		want.Retained = append(want.Retained, m)
		records["retained"][m.Topic] = map[string]any{"topic": m.Topic, "payload": m.Payload, "qos": 1}
	}
	return editBolt(t, t.TempDir(), func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucket([]byte("meta"))
		check(t, err)
		for _, name := range slices.Sorted(maps.Keys(records)) {
			bucket, err := tx.CreateBucket([]byte(name))
			check(t, err)
			for key, record := range records[name] {
				text, err := json.Marshal(record)
				check(t, err)
				check(t, bucket.Put(format1Key(key),
					append(binary.BigEndian.AppendUint32(nil, crc32.ChecksumIEEE(text)), text...)))
			}
			check(t, bucket.SetSequence(uint64(len(records[name]))))
		}
		return meta.Put([]byte("version"), []byte("1"))
	}), want
}

func sameRecords(got, want store.Contents) bool {
	return reflect.DeepEqual(got.Waits, want.Waits) && reflect.DeepEqual(got.Retained, want.Retained)
}

func TestFormat1MigratesWholeWhereverItIsCutOff(t *testing.T) {
	dir, want := format1Dir(t, 5000)
	d, chance := disk.Under(t, dir), seeded(1)
	var cuts []string
	var cutting sync.Mutex
	d.SetHook(func(disk.Call) error {
		cutting.Lock()
		defer cutting.Unlock()
		cuts = append(cuts, d.Copy(t), d.CutPower(t, chance))
		return nil
	})
	if got := contentsOf(t, dir); !sameRecords(got, want) {
		t.Fatalf("got %d waits and %d retained messages", len(got.Waits), len(got.Retained))
	}
	for i, cut := range append(cuts, dir) {
		disk.Under(t, cut)
		for range 2 {
			if got := contentsOf(t, cut); !sameRecords(got, want) {
				t.Fatalf("after cut %d: %d waits and %d retained messages", i, len(got.Waits), len(got.Retained))
			}
		}
		if entries, _ := os.ReadDir(cut); len(entries) != 4 {
			t.Errorf("after cut %d, data_dir holds %v", i, entries)
		}
	}
	editBolt(t, dir, func(tx *bolt.Tx) error {
		if version := tx.Bucket([]byte("meta")).Get([]byte("version")); string(version) != "3" {
			t.Errorf("an older release would find the format %q", version)
		}
		return nil
	})
}

func TestFormat1IsServedFromAFullDiskAndMigratesWhenThereIsRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, want := format1Dir(t, 2<<20)
		before, d := filesIn(t, dir), disk.Under(t, dir)
		d.SetCapacity(sizeOf(t, dir) + 5<<20)
		s, got := open(t, dir, always)
		if !sameRecords(got, want) || fmt.Sprint(s.Err()) != syscall.ENOSPC.Error() ||
			!maps.Equal(before, filesIn(t, dir)) {
			t.Errorf("%d waits, the error %v and the files %v",
				len(got.Waits), s.Err(), slices.Collect(maps.Keys(filesIn(t, dir))))
		}
		if apply(s, func(b *store.Batch) { b.Retain("camera0", nil) }).Wait() == nil {
			t.Error("a change was acknowledged")
		}
		d.SetCapacity(0)
		pass(time.Second)
		check(t, errors.Join(s.Err(), s.Close()))
		want.Retained = want.Retained[1:]
		if !sameRecords(contentsOf(t, dir), want) {
			t.Error("something was lost")
		}
	})
}

func TestADamagedFileOfFormat1IsRefusedAndLeftAlone(t *testing.T) {
	dir, _ := format1Dir(t, 6000)
	good := []byte(filesIn(t, dir)[marker])
	with := func(file []byte) string { return dirWith(t, map[string]string{marker: string(file)}) }
	for name, dir := range map[string]string{
		"empty":            with(nil),
		"text":             with([]byte("listeners: []\n")),
		"zeros":            with(make([]byte, len(good))),
		"cut short":        with(good[:3*os.Getpagesize()]),
		"only its headers": with(slices.Concat(good[:2*os.Getpagesize()], make([]byte, len(good)))),
		"a changed letter": with(bytes.ReplaceAll(good, []byte("job-17"), []byte("job-71"))),
		"a record missing": editBolt(t, with(good), func(tx *bolt.Tx) error {
			return tx.Bucket([]byte("waits")).Delete(format1Key("attesa/reply/gw\x00job-3"))
		}),
		"another program's": editBolt(t, with(good), func(tx *bolt.Tx) error {
			return tx.DeleteBucket([]byte("meta"))
		}),
	} {
		t.Run(name, func(t *testing.T) { requireDamaged(t, dir, marker) })
	}
}

func TestAFlippedBitInFormat1IsRefusedOrChangesNoRecord(t *testing.T) {
	dir, want := format1Dir(t, 2000)
	good, pageSize := filesIn(t, dir)[marker], os.Getpagesize()
	file, err := os.OpenFile(filepath.Join(dir, marker), os.O_WRONLY, 0)
	check(t, err)
	defer file.Close()
	disk.Under(t, dir).SetHook(func(disk.Call) error { return syscall.EROFS }) // so it stays format 1
	random, refused := seeded(5), 0
	for range 400 {
		// Most flips go to the start of a page, where its structure is. The first two
		// pages are spared: bbolt takes damage there for a commit that was cut off.
		page := 2 + random.IntN(len(good)/pageSize-2)
		at := page*pageSize + random.IntN([]int{16, 128, pageSize}[random.IntN(3)])
		_, err := file.WriteAt([]byte{good[at] ^ 1<<random.IntN(8)}, int64(at))
		check(t, err)
		switch s, got, err := store.Open(dir, store.Options{}); {
		case errors.Is(err, store.ErrDamaged) || errors.Is(err, store.ErrNewer):
			refused++
		case err != nil || !sameRecords(got, want):
			t.Fatalf("with byte %d changed: %d waits, %d retained messages, error %v",
				at, len(got.Waits), len(got.Retained), err)
		default:
			_ = s.Close() // it cannot write
		}
		_, err = file.WriteAt([]byte{good[at]}, int64(at))
		check(t, err)
	}
	if refused == 0 {
		t.Error("no flip was noticed")
	}
}

// Releases read the format through bbolt, and may set aside a file that it does not take.
func TestAnOlderReleaseFindsTheFormatOfANewStore(t *testing.T) {
	dir := t.TempDir()
	contentsOf(t, dir)
	db, err := bolt.Open(filepath.Join(dir, marker), 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true})
	check(t, err)
	defer db.Close()
	check(t, db.View(func(tx *bolt.Tx) error {
		if version := tx.Bucket([]byte("meta")).Get([]byte("version")); string(version) != "3" {
			t.Errorf("it finds the format %q", version)
		}
		return <-tx.Check()
	}))
}

func TestANewStoreOpensWhereBboltCannot(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("on Windows, bbolt's lock keeps every reader out")
	}
	dir := t.TempDir()
	contentsOf(t, dir)
	exclusive, err := bolt.Open(filepath.Join(dir, marker), 0o600, nil) // any other use of bbolt now fails
	check(t, err)
	defer exclusive.Close()
	contentsOf(t, dir)
}
