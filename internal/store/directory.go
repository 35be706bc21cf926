package store

import (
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

// The files in data_dir.
const (
	markerName     = "attesa.db"         // says the format
	draftName      = "attesa.db.new"     // the marker, until the log that it stands for is whole
	checkpointName = "attesa.checkpoint" // a position up to which the log is known to be synced
	reserveName    = "attesa.reserve"
	segmentPrefix  = "attesa.segment."
)

// lockTimeout lets a predecessor that is just stopping let go.
const lockTimeout = 500 * time.Millisecond

// A directory is data_dir.
type directory struct {
	name string
	disk Disk
	lock *os.File
}

func (d *directory) path(name string) string { return filepath.Join(d.name, name) }

func segmentName(number uint64) string { return fmt.Sprintf("%s%08d", segmentPrefix, number) }

func (d *directory) segmentPath(number uint64) string { return d.path(segmentName(number)) }

func (d *directory) sync() error { return d.disk.SyncDir(d.name) }

func (d *directory) has(name string) bool {
	_, err := os.Lstat(d.path(name))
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
		if err := diskOf(parent).SyncDir(parent); err != nil && !errors.Is(err, fs.ErrPermission) { // it may be writable and not readable
			return err
		}
	}
	return nil
}

// createAndLock keeps other processes out until unlock.
func (d *directory) createAndLock() (err error) {
	if err := makeSynced(filepath.Clean(d.name)); err != nil {
		return err
	}
	for deadline := time.Now().Add(lockTimeout); ; time.Sleep(lockTimeout / 25) {
		d.lock, err = tryLock(d.name)
		if !errors.Is(err, ErrLocked) {
			return err
		}
		if time.Now().After(deadline) {
			return fmt.Errorf("%s %w", d.path(markerName), ErrLocked)
		}
	}
}

func (d *directory) unlock() error {
	if d.lock == nil {
		return nil
	}
	return d.lock.Close()
}

// segments returns their numbers, in order.
func (d *directory) segments() (numbers []uint64, err error) {
	files, err := os.ReadDir(d.name)
	for _, file := range files {
		number, _ := strconv.ParseUint(strings.TrimPrefix(file.Name(), segmentPrefix), 10, 64)
		if file.Name() == segmentName(number) {
			numbers = append(numbers, number)
		}
	}
	slices.Sort(numbers)
	return numbers, err
}

// logFiles returns the names of the checkpoint and the segments, as far as they exist.
func (d *directory) logFiles() (names []string, err error) {
	numbers, err := d.segments()
	if d.has(checkpointName) {
		names = append(names, checkpointName)
	}
	for _, number := range numbers {
		names = append(names, segmentName(number))
	}
	return names, err
}

// moveAside moves files into a new directory, in their order, and returns its path.
func (d *directory) moveAside(reason string, now time.Time, names []string) (string, error) {
	_ = d.disk.Remove(d.path(reserveName)) // there may be none
	aside, err := os.MkdirTemp(d.name, reason+now.UTC().Format("-20060102-150405-"))
	if err != nil {
		return "", err
	}
	for _, name := range names {
		if err := os.Rename(d.path(name), filepath.Join(aside, name)); err != nil {
			return "", err
		}
	}
	return aside, errors.Join(d.disk.SyncDir(aside), d.sync())
}

// saveCheckpoint notes that the log is synced up to here. If that fails or is
// torn, all that is lost is some of the power to notice damage.
func (d *directory) saveCheckpoint(synced stamp) {
	file, err := d.disk.OpenFile(d.path(checkpointName), os.O_CREATE)
	if err != nil {
		return
	}
	if _, err := file.WriteAt(stampOp(opSynced, 0, synced), 0); err == nil {
		_ = file.Sync()
	}
	_ = file.Close()
}

// checkpoint returns the zero stamp if there is none.
func (d *directory) checkpoint() stamp {
	data, _ := os.ReadFile(d.path(checkpointName))
	if synced, ok := decodeStampOp(opSynced, 0, data); ok {
		return synced
	}
	return stamp{}
}

// makePrivate is for files that came back from a backup open to all.
func (d *directory) makePrivate() error {
	names, err := d.logFiles()
	for _, name := range append(names, markerName) {
		if err == nil {
			err = os.Chmod(d.path(name), 0o600)
		}
	}
	return err
}
