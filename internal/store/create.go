package store

import (
	"errors"
	"os"

	"github.com/attesa-mqtt/attesa/internal/store/format2"
	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// create makes a store of this format, in place of one of format 1 or of none.
// It may come long after the start, so it reads the old store again.
//
// The marker is written first but gets its name last, so that a crash leaves the
// old store, and a draft that shows the log to be unfinished.
func (o opening) create() error {
	dir := o.dir
	version, contents, err := readMarker(dir.Path(markerName))
	if err != nil || version >= firstLogFormat {
		return err
	}
	if err := o.clearLog(); err != nil {
		return err
	}
	if err := o.writeDraftAndLog(&contents); err != nil {
		return errors.Join(o.clearLog(), err) // which gives the space back
	}
	if err := os.Rename(dir.Path(draftName), dir.Path(markerName)); err != nil {
		return err
	}
	if version != 0 {
		o.Log.Info(migrated, "waits", len(contents.Waits), "retained", len(contents.Retained))
	}
	return dir.Sync()
}

const migrated = "data_dir was migrated to format 3, which older releases cannot open"

// migrate brings a store that has a log up to this format.
func (o opening) migrate(version int) error {
	if version != firstLogFormat {
		return nil
	}
	if err := format2.Migrate(o.dir, markerName, markerOf(formatVersion)); err != nil {
		return err
	}
	o.Log.Info(migrated)
	return nil
}

// clearLog removes an unfinished log. A finished one, whose marker was moved away
// or replaced by an older backup, is kept aside.
func (o opening) clearLog() error {
	dir := o.dir
	names, err := dir.Files()
	if err != nil {
		return err
	}
	if !dir.Has(draftName) {
		if len(names) == 0 {
			return nil
		}
		aside, err := dir.MoveAside("orphaned", o.Wall(), names)
		if err == nil {
			o.Log.Warn("data_dir had a log without its "+markerName+", which is not used and was moved", "to", aside)
		}
		return err
	}
	for _, name := range names {
		if err := dir.Remove(name); err != nil {
			return err
		}
	}
	if err := dir.Sync(); err != nil {
		return err
	}
	return dir.Remove(draftName)
}

func (o opening) writeDraftAndLog(contents *Contents) error {
	if err := o.dir.WriteFile(draftName, markerOf(formatVersion)); err != nil {
		return err
	}
	if err := o.dir.Sync(); err != nil {
		return err
	}
	var b Batch
	for _, m := range contents.Retained {
		b.Retain(m.Topic, m)
	}
	for _, w := range contents.Waits {
		b.SaveWait(w)
	}
	if contents.clock != nil {
		b.changes.Put(clockKey, Message{Shared: contents.clock.encode()})
	}
	return log.Create(o.dir, &b.changes)
}
