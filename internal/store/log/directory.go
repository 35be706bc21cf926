package log

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// The log's files.
const (
	checkpointName = "attesa.checkpoint" // a position up to which the log is known to be synced
	reserveName    = "attesa.reserve"
	segmentPrefix  = "attesa.segment."
	outlinePrefix  = "attesa.outline."
)

// LockTimeout lets a predecessor that is just stopping let go.
const LockTimeout = 500 * time.Millisecond

// A Dir is the directory of a log, and of whatever its caller keeps beside it.
type Dir struct {
	// Busy is a space whose values are replaced so often that repeating them in the
	// outlines would double the wear of the disk. It is set before the log is read.
	Busy Space
	// Vital, if it is set, names the keys that the outlines repeat whatever their size.
	Vital func(Key) bool

	name string
	disk Disk
	lock *os.File
}

// DirAt returns the directory of this name, which need not exist.
func DirAt(name string) *Dir { return &Dir{name: name, disk: diskOf(name)} }

// Path returns that of a file in the directory.
func (d *Dir) Path(name string) string { return filepath.Join(d.name, name) }

func segmentName(number uint64) string { return fmt.Sprintf("%s%08d", segmentPrefix, number) }

func outlineName(number uint64) string { return fmt.Sprintf("%s%08d", outlinePrefix, number) }

func (d *Dir) segmentPath(number uint64) string { return d.Path(segmentName(number)) }

// Sync makes the creations, renamings and removals so far safe.
func (d *Dir) Sync() error { return d.disk.SyncDir(d.name) }

// Remove removes a file.
func (d *Dir) Remove(name string) error { return d.disk.Remove(d.Path(name)) }

func (d *Dir) removeIfThere(name string) error {
	if !d.Has(name) {
		return nil
	}
	return d.Remove(name)
}

// DropReserve gives back the space that the log keeps for a full disk. A running log takes it again.
func (d *Dir) DropReserve() {
	_ = d.disk.Remove(d.Path(reserveName)) // there may be none
}

// WriteFile writes and syncs a file.
func (d *Dir) WriteFile(name string, content []byte) error {
	file, err := d.disk.OpenFile(d.Path(name), os.O_CREATE|os.O_TRUNC)
	if err != nil {
		return err
	}
	if _, err = file.WriteAt(content, 0); err == nil {
		err = file.Sync()
	}
	return cmp.Or(err, file.Close())
}

// Has reports whether a file exists.
func (d *Dir) Has(name string) bool {
	_, err := os.Lstat(d.Path(name))
	return !errors.Is(err, fs.ErrNotExist)
}

// makeSynced creates a directory and its parents, so that a power cut cannot take
// them away with all that was synced in them.
func makeSynced(path string) error {
	var parents []string
	for dir := path; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(dir); !errors.Is(err, fs.ErrNotExist) {
			break
		}
		parents = append(parents, filepath.Dir(dir))
	}
	if err := os.MkdirAll(path, 0o700); err != nil {
		return err
	}
	for _, parent := range parents {
		err := diskOf(parent).SyncDir(parent)
		if err != nil && !errors.Is(err, fs.ErrPermission) { // it may be writable and not readable
			return err
		}
	}
	return nil
}

// Make creates the directory, if it is not there.
func (d *Dir) Make() error { return makeSynced(filepath.Clean(d.name)) }

// Lock creates the directory if need be, and keeps other processes out until Unlock.
func (d *Dir) Lock() (err error) {
	if err := d.Make(); err != nil {
		return err
	}
	for deadline := time.Now().Add(LockTimeout); ; time.Sleep(LockTimeout / 25) {
		d.lock, err = tryLock(d.name)
		if !errors.Is(err, ErrLocked) || time.Now().After(deadline) {
			return err
		}
	}
}

// Unlock undoes Lock, if that succeeded.
func (d *Dir) Unlock() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}

// numbered returns the numbers of the files that have a prefix, in order.
func (d *Dir) numbered(prefix string) (numbers []uint64, err error) {
	files, err := os.ReadDir(d.name)
	for _, file := range files {
		number, _ := strconv.ParseUint(strings.TrimPrefix(file.Name(), prefix), 10, 64)
		if file.Name() == fmt.Sprintf("%s%08d", prefix, number) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

func (d *Dir) segments() ([]uint64, error) { return d.numbered(segmentPrefix) }

// segmentsAndOutlines returns the numbers that have either, in order.
func (d *Dir) segmentsAndOutlines() ([]uint64, error) {
	segments, err := d.segments()
	if err != nil {
		return nil, err
	}
	outlines, err := d.numbered(outlinePrefix)
	return slices.Compact(slices.Sorted(slices.Values(append(segments, outlines...)))), err
}

// Files returns the names of the checkpoint, the segments and their outlines, as far as they exist.
func (d *Dir) Files() ([]string, error) {
	numbers, err := d.segmentsAndOutlines()
	names := []string{checkpointName}
	for _, number := range numbers {
		names = append(names, outlineName(number), segmentName(number))
	}
	return slices.DeleteFunc(names, func(name string) bool { return !d.Has(name) }), err
}

// MakeAside makes a new directory for files that are no longer used, and returns its path.
func (d *Dir) MakeAside(reason string, now time.Time) (string, error) {
	return os.MkdirTemp(d.name, reason+now.UTC().Format("-20060102-150405-"))
}

// MoveAside moves files into a new directory, in their order, and returns its path.
func (d *Dir) MoveAside(reason string, now time.Time, names []string) (string, error) {
	d.DropReserve()
	aside, err := d.MakeAside(reason, now)
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if err := os.Rename(d.Path(name), filepath.Join(aside, name)); err != nil {
			return "", err
		}
	}
	return aside, errors.Join(d.disk.SyncDir(aside), d.Sync())
}

// saveCheckpoint notes that the log is synced up to here. If that fails or is
// torn, all that is lost is some of the power to notice damage.
func (d *Dir) saveCheckpoint(synced stamp) {
	file, err := d.disk.OpenFile(d.Path(checkpointName), os.O_CREATE)
	if err != nil {
		return
	}
	if _, err := file.WriteAt(stampOp(opSynced, 0, synced), 0); err == nil {
		_ = file.Sync()
	}
	_ = file.Close()
}

// checkpoint returns the zero stamp if there is none.
func (d *Dir) checkpoint() stamp {
	data, _ := os.ReadFile(d.Path(checkpointName))
	if synced, ok := decodeStampOp(opSynced, 0, data); ok {
		return synced
	}
	return stamp{}
}

// makePrivate is for files that came back from a backup open to all.
func (d *Dir) makePrivate() error {
	names, err := d.Files()
	for _, name := range names {
		if err == nil {
			err = os.Chmod(d.Path(name), 0o600)
		}
	}
	return err
}
