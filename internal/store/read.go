package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attesa-mqtt/attesa/internal/parallel"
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
		text, err := verified(value)
		if err := cmp.Or(err, json.Unmarshal(text, &c.clock)); err != nil {
			return err
		}
	}
	records, err := decodeAll(waits, func(r *waitRecord) []byte { return waitKey(wire.Key{ReplyTo: r.ReplyTo, ID: r.ID}) })
	if err != nil {
		return err
	}
	for _, r := range records {
		c.Waits = append(c.Waits, r.wait())
	}
	c.Retained, err = decodeAll(retained, func(r *Retained) []byte { return keyOf(r.Topic) })
	return err
}

// decodeAll returns a bucket's records. keyFor gives the key that each should have.
func decodeAll[R record](bucket *bolt.Bucket, keyFor func(*R) []byte) ([]*R, error) {
	var keys, texts [][]byte
	err := bucket.ForEach(func(key, _ []byte) error {
		// Looking it up proves the branches. All of it is read here, where a fault is caught.
		text, err := verified(bucket.Get(key))
		keys, texts = append(keys, key), append(texts, text)
		return err
	})
	if err != nil {
		return nil, err
	}
	if uint64(len(keys)) != bucket.Sequence() {
		return nil, fmt.Errorf("it has %d records where there should be %d", len(keys), bucket.Sequence())
	}
	records := make([]*R, len(keys))
	return records, parallel.Each(len(keys), func(i int) error {
		err := json.Unmarshal(texts[i], &records[i])
		if err == nil && (records[i] == nil || !bytes.Equal(keyFor(records[i]), keys[i])) {
			return errors.New("a record stands under the wrong key")
		}
		return err
	})
}
