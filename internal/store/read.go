package store

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// read checks the whole file, and returns what it holds. It never writes.
func read(path string) (contents Contents, err error) {
	// bbolt trusts its pages: a damaged one panics, or faults in the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("%s %w (%v)", path, ErrDamaged, cause)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return contents, err
	}
	defer file.Close()
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: lockTimeout})
	if err == nil {
		defer db.Close()
		err = db.View(func(tx *bolt.Tx) error {
			pages, err := walkPages(tx, file)
			if err == nil {
				err = contents.load(tx)
			}
			if err == nil {
				err = pages.checkRest()
			}
			return err
		})
	}
	switch {
	case err == nil, errors.Is(err, bolterrors.ErrTimeout), errors.Is(err, fs.ErrPermission):
		return contents, err
	case errors.Is(err, ErrNewer):
		return contents, fmt.Errorf("%s %w", path, err)
	default:
		return contents, fmt.Errorf("%s %w (%w)", path, ErrDamaged, err)
	}
}

func (c *Contents) load(tx *bolt.Tx) error {
	meta, waits, retained := tx.Bucket(metaBucket), tx.Bucket(waitsBucket), tx.Bucket(retainedBucket)
	if meta == nil {
		return errors.New("it has no format version")
	}
	version, err := strconv.Atoi(string(meta.Get(versionKey)))
	switch {
	case err == nil && version > formatVersion:
		return fmt.Errorf("%w (its format is %d; this version reads %d)", ErrNewer, version, formatVersion)
	case version != formatVersion || waits == nil || retained == nil:
		return errors.New("it lacks its format version or a bucket")
	}
	if value := meta.Get(clockKey); value != nil {
		if c.clock, err = decode[clockRecord](value); err != nil {
			return err
		}
	}
	err = forEach(waits, func(r *waitRecord) []byte {
		c.Waits = append(c.Waits, r.wait())
		return waitKey(wire.Key{ReplyTo: r.ReplyTo, ID: r.ID})
	})
	return cmp.Or(err, forEach(retained, func(r *Retained) []byte {
		c.Retained = append(c.Retained, r)
		return keyOf(r.Topic)
	}))
}

// forEach decodes a bucket's records. use returns the key that each should have.
func forEach[R record](bucket *bolt.Bucket, use func(*R) []byte) error {
	var count uint64
	err := bucket.ForEach(func(key, value []byte) error {
		count++
		if bucket.Get(key) == nil {
			return errors.New("a record cannot be found by its key")
		}
		r, err := decode[R](value)
		if err == nil && !bytes.Equal(use(r), key) {
			return errors.New("a record stands under the wrong key")
		}
		return err
	})
	if err == nil && count != bucket.Sequence() {
		return fmt.Errorf("it has %d records where there should be %d", count, bucket.Sequence())
	}
	return err
}
