package store

import (
	"errors"
	"math"
	"os"

	"github.com/attesa-mqtt/attesa/internal/store/log"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// salvage reads what it can of a damaged store. If that is nothing, it starts an empty one.
func (o opening) salvage(damage *log.DamageError) (Contents, error) {
	o.witness.left = math.MaxInt
	defer func() { o.witness.left = maxKeptRunning }()
	err := o.mendMarker()
	if err == nil {
		err = log.Salvage(o.dir, o.witness)
	}
	var contents Contents
	if err == nil {
		contents, err = o.read()
	}
	switch {
	case errors.Is(err, ErrDamaged):
		return o.startEmpty(damage)
	case err != nil:
		return Contents{}, errors.Join(damage, err)
	}
	return contents, nil
}

// mendMarker leaves one of this format, which a mended log has. It fails with
// ErrDamaged if the file was no marker, but a store of format 1.
func (o opening) mendMarker() error {
	path := o.dir.Path(markerName)
	version, _, damage := readMarker(path)
	if !errors.Is(damage, ErrDamaged) {
		return errors.Join(damage, o.migrate(version))
	}
	names, err := o.dir.Files()
	if err != nil {
		return err
	}
	if len(names) == 0 || o.dir.Has(draftName) {
		return damage
	}
	content, _ := os.ReadFile(path) // as much as the disk gives
	o.witness.Keep(markerName, content)
	o.witness.Lost(log.Loss{Path: path})
	return o.dir.WriteFile(markerName, markerOf(formatVersion))
}

func (o opening) startEmpty(damage *log.DamageError) (Contents, error) {
	names, err := o.dir.Files()
	if err != nil {
		return Contents{}, errors.Join(damage, err)
	}
	aside, err := o.dir.MoveAside("damaged", o.Wall(), append([]string{markerName}, names...))
	if err != nil {
		return Contents{}, errors.Join(damage, err)
	}
	o.witness.keepIn(aside)
	o.witness.count(func(d *wire.Damage) { *d = wire.Damage{Files: 1 + len(names), Unknown: true} })
	o.Log.Error("nothing in data_dir can be read, so its files were set aside and the service starts empty",
		"moved_to", aside, "file", damage.Path, "damage", damage.Detail)
	return o.read()
}
