package log

import (
	"errors"
	"fmt"
)

// ErrClosed is the result of a change that comes after Close.
var ErrClosed = errors.New("the service is stopping")

// Why a directory does not open. It is left as it was.
var (
	ErrLocked  = errors.New("is in use by another process; stop that one, or choose another data_dir")
	ErrDamaged = errors.New("is damaged, and was left untouched; restore data_dir from a backup, " +
		"or set on_damaged_data: set_aside to go on with all that can be read")
	ErrNoSegments = errors.New("the files " + segmentPrefix + "* that belong with it are missing")
)

var errOldestMissing = errors.New("the log's oldest segment is missing")

// A DamageError is ErrDamaged, with the file and what is wrong with it.
type DamageError struct {
	Path, Detail string
	cause        error
}

// Damaged returns a [DamageError].
func Damaged(path, format string, args ...any) error {
	return &DamageError{Path: path, Detail: fmt.Sprintf(format, args...)}
}

func (e *DamageError) Error() string { return fmt.Sprintf("%s %v (%s)", e.Path, ErrDamaged, e.Detail) }
func (e *DamageError) Unwrap() error { return errors.Join(ErrDamaged, e.cause) }
