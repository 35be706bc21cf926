// Package disk is a disk for tests that can be slow, fill up, fail and lose power.
// Its files are real, so a store reads them as it would any.
package disk

import (
	"bytes"
	"errors"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// A Disk holds one data_dir. It only notes syncs, so it is as fast as memory.
type Disk struct {
	Dir string

	mu       sync.Mutex
	files    map[string]*file // by path
	removed  map[string]*file // since the directory was synced
	capacity int64            // 0 for no limit
	syncTime time.Duration
	hook     func(Call) error
	written  int64
	syncs    int
}

// A Call is a kind of change to the disk.
type Call string

// The calls that a hook hears of.
const (
	Open     Call = "open"
	Write    Call = "write"
	Truncate Call = "truncate"
	Sync     Call = "sync"
	SyncDir  Call = "sync directory"
	Remove   Call = "remove"
)

type file struct {
	disk     *Disk
	size     int64
	reserved int64
	synced   int64 // the bytes before this are safe
	listed   bool  // the directory was synced since it was created
	lostFrom int64 // a failed sync has forgotten the bytes from here to lostTo
	lostTo   int64
	content  []byte // once it is removed
}

// New puts a disk under a new directory.
func New(t testing.TB) *Disk { return Under(t, t.TempDir()) }

// Under puts a disk under a directory, whose files count as synced.
func Under(t testing.TB, dir string) *Disk {
	d := &Disk{Dir: dir, files: map[string]*file{}, removed: map[string]*file{}}
	entries, err := os.ReadDir(dir)
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && !entry.IsDir() {
			d.files[filepath.Join(dir, entry.Name())] = &file{
				disk:   d,
				size:   info.Size(),
				synced: info.Size(),
				listed: true,
			}
		}
	}
	t.Cleanup(log.Mount(dir, d))
	return d
}

// SetCapacity makes the disk full at this many bytes, or with 0 never.
func (d *Disk) SetCapacity(bytes int64) { d.locked(func() { d.capacity = bytes }) }

// FillUp leaves no room beyond what the files take now, as another program might.
func (d *Disk) FillUp() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.capacity = 0
	for _, f := range d.files {
		d.capacity += max(f.size, f.reserved)
	}
}

// SetSyncTime makes each sync take this long.
func (d *Disk) SetSyncTime(each time.Duration) { d.locked(func() { d.syncTime = each }) }

// SetHook has hook called before each change. An error from it is the change's.
func (d *Disk) SetHook(hook func(Call) error) { d.locked(func() { d.hook = hook }) }

// Counts returns the bytes written and the files synced so far.
func (d *Disk) Counts() (written int64, syncs int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.written, d.syncs
}

func (d *Disk) locked(do func()) {
	d.mu.Lock()
	defer d.mu.Unlock()
	do()
}

func (d *Disk) before(call Call) error {
	d.mu.Lock()
	hook := d.hook
	d.mu.Unlock()
	if hook == nil {
		return nil
	}
	return hook(call)
}

// change runs do under the lock, unless the hook objects.
func (d *Disk) change(call Call, do func() error) error {
	if err := d.before(call); err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	return do()
}

// room returns how far a file can grow.
func (d *Disk) room(f *file) int64 {
	if d.capacity == 0 {
		return 1 << 62
	}
	room := d.capacity
	for _, other := range d.files {
		if other != f {
			room -= max(other.size, other.reserved)
		}
	}
	return max(room, f.size, f.reserved)
}

func (d *Disk) fileAt(path string) *file {
	if d.files[path] == nil {
		d.files[path] = &file{disk: d}
	}
	return d.files[path]
}

// OpenFile implements [log.Disk].
func (d *Disk) OpenFile(path string, flag int) (log.File, error) {
	h := &handle{}
	err := d.change(Open, func() (err error) {
		h.File, err = (log.OS{}).OpenFile(path, flag)
		if err != nil {
			return err
		}
		h.file = d.fileAt(path)
		if flag&os.O_TRUNC != 0 {
			h.size, h.synced = 0, 0
		}
		return nil
	})
	return h, err
}

// Remove implements [log.Disk].
func (d *Disk) Remove(path string) error {
	return d.change(Remove, func() error {
		if f := d.files[path]; f != nil {
			f.content, _ = os.ReadFile(path) // the reserve has no real file
			d.removed[path] = f
			delete(d.files, path)
		}
		return os.Remove(path)
	})
}

// SyncDir implements [log.Disk].
func (d *Disk) SyncDir(string) error {
	return d.change(SyncDir, func() error {
		clear(d.removed)
		for _, f := range d.files {
			f.listed = true
		}
		return nil
	})
}

// Reserve implements [log.Disk].
func (d *Disk) Reserve(path string, size int64) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	f := d.fileAt(path)
	if size > d.room(f) {
		return syscall.ENOSPC
	}
	f.reserved = max(f.reserved, size)
	return nil
}

// Free implements [log.Disk].
func (d *Disk) Free(string) (int64, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.room(&file{}), nil
}

// Forget zeroes what failed syncs have left out, as when the system drops those pages from memory.
func (d *Disk) Forget(t testing.TB) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for path, f := range d.files {
		if f.lostFrom >= f.lostTo {
			continue
		}
		file, err := os.OpenFile(path, os.O_WRONLY, 0)
		if err == nil {
			_, err = file.WriteAt(make([]byte, f.lostTo-f.lostFrom), f.lostFrom)
			err = errors.Join(err, file.Close())
		}
		if err != nil {
			t.Error(err)
		}
	}
}

type handle struct {
	log.File
	*file
}

func (h *handle) WriteAt(data []byte, at int64) (n int, err error) {
	err = h.disk.change(Write, func() error {
		fits := data[:max(0, min(int64(len(data)), h.disk.room(h.file)-at))]
		n, err = h.File.WriteAt(fits, at)
		if n > 0 {
			h.size, h.synced = max(h.size, at+int64(n)), min(h.synced, at)
		}
		if at <= h.lostFrom {
			h.lostFrom = max(h.lostFrom, at+int64(n))
		}
		h.disk.written += int64(n)
		if err == nil && n < len(data) {
			return syscall.ENOSPC
		}
		return err
	})
	return n, err
}

func (h *handle) Truncate(size int64) error {
	return h.disk.change(Truncate, func() error {
		h.size, h.synced = size, min(h.synced, size)
		return h.File.Truncate(size)
	})
}

// Sync covers what was written before it began. One that fails forgets that, as
// Linux does: a later one succeeds without it, unless it is written again.
func (h *handle) Sync() error {
	var size int64
	var takes time.Duration
	h.disk.locked(func() { size, takes = h.size, h.disk.syncTime })
	time.Sleep(takes)
	err := h.disk.before(Sync)
	h.disk.locked(func() {
		h.disk.syncs++
		switch {
		case err != nil:
			h.lostFrom, h.lostTo = h.synced, size
		case h.lostFrom < h.lostTo:
			h.synced = h.lostFrom
		default:
			h.synced = min(size, h.size)
		}
	})
	return err
}

// Copy returns a new directory with the files as a killed process would leave them.
func (d *Disk) Copy(t testing.TB) string { return d.CutPower(t, nil) }

// CutPower returns a new directory with the files as a power cut might leave them.
// What was not synced is kept, dropped, torn or zeroed, by chance. The disk itself goes on.
func (d *Disk) CutPower(t testing.TB, chance *rand.Rand) string {
	d.mu.Lock()
	defer d.mu.Unlock()
	contents := map[string][]byte{}
	entries, err := os.ReadDir(d.Dir)
	for _, entry := range entries {
		if path := filepath.Join(d.Dir, entry.Name()); err == nil && !entry.IsDir() {
			contents[path], err = os.ReadFile(path)
		}
	}
	if chance != nil {
		d.spoil(contents, chance)
	}
	dir := t.TempDir()
	for path, content := range contents {
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, filepath.Base(path)), content, 0o600)
		}
	}
	if err != nil {
		t.Error(err)
	}
	return dir
}

func (d *Disk) spoil(contents map[string][]byte, chance *rand.Rand) {
	for _, path := range slices.Sorted(maps.Keys(contents)) {
		switch f := d.files[path]; {
		case f == nil: // it was synced, and then renamed
		case !f.listed && chance.IntN(3) == 0:
			delete(contents, path)
		default:
			contents[path] = spoilTail(contents[path], int(f.synced), chance)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(d.removed)) {
		if f := d.removed[path]; f.content != nil && d.files[path] == nil && chance.IntN(2) == 0 {
			contents[path] = spoilTail(bytes.Clone(f.content), int(f.synced), chance)
		}
	}
}

const sector = 512

func spoilTail(content []byte, from int, chance *rand.Rand) []byte {
	from = min(from, len(content))
	tail := content[from:]
	switch chance.IntN(6) {
	case 0: // dropped
		return content[:from]
	case 1: // torn
		return content[:from+chance.IntN(len(tail)+1)]
	case 2: // its length was saved, and its end was not
		clear(tail[chance.IntN(len(tail)+1):])
	case 3:
		clear(tail)
	case 4: // sectors reached the disk in any order, and the others hold zeros or rubbish
		for part := range slices.Chunk(tail, sector) {
			if chance.IntN(4) == 0 {
				copy(part, bytes.Repeat([]byte{byte(chance.IntN(2) * chance.Int())}, sector))
			}
		}
	}
	return content
}
