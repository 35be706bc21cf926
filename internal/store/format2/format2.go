// Package format2 migrates a store of format 2. Its log is one of format 3 that has
// no outlines, and a start makes those that are missing. So only its marker changes,
// which keeps older releases from misreading the kinds of record that came later.
package format2

import (
	"os"

	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// Migrate gives the file name the content marker. A crash leaves the old or the new.
func Migrate(dir *log.Dir, name string, marker []byte) error {
	dir.DropReserve() // on a full disk, that is the room for it
	next := name + ".next"
	if err := dir.WriteFile(next, marker); err != nil {
		_ = dir.Remove(next) // the next attempt writes over it
		return err
	}
	if err := os.Rename(dir.Path(next), dir.Path(name)); err != nil {
		return err
	}
	return dir.Sync()
}
