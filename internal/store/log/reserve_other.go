//go:build !linux

package log

import "errors"

// Reserve implements [Disk]. Only Linux has a reserve.
func (OS) Reserve(string, int64) error { return errors.ErrUnsupported }
