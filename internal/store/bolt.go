package store

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"io/fs"
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attesa-mqtt/attesa/internal/parallel"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// attesa.db is a bbolt file. In format 1 it was the whole store. Now it only says
// the format, in the place where every release looks for that.
const formatVersion = 2

// The buckets, and the keys of the first. In format 1, waits and retained messages
// stand under the SHA-256 of their name, and their bucket's sequence counts them.
// Each record is a CRC-32 and then JSON.
var (
	metaBucket     = []byte("meta")
	waitsBucket    = []byte("waits")
	retainedBucket = []byte("retained")

	versionKey = []byte("version") // decimal text, in every format
	clockKey   = []byte("clock")
)

func writeMarker(path string) error {
	db, err := bolt.Open(path, 0o600, &bolt.Options{Timeout: lockTimeout, NoSync: true, NoGrowSync: true})
	if err != nil {
		return err
	}
	put := func(tx *bolt.Tx) error {
		meta, err := tx.CreateBucketIfNotExists(metaBucket)
		if err != nil {
			return err
		}
		return meta.Put(versionKey, strconv.AppendInt(nil, formatVersion, 10))
	}
	// bbolt keeps its last two transactions, and falls back on the older one.
	return errors.Join(db.Update(put), db.Update(put), db.Sync(), db.Close())
}

// readMarker checks the whole file, and never writes. It returns the format, or 0
// if there is no file, and for format 1 what it holds.
func readMarker(path string) (version int, contents Contents, err error) {
	// bbolt trusts its pages: a damaged one panics, or faults in the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = damaged(path, "%v", cause)
		}
	}()
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, contents, nil
	}
	if err != nil {
		return 0, contents, err
	}
	defer file.Close()
	if _, err := file.ReadAt(make([]byte, 1), 0); errors.Is(err, io.EOF) {
		return 0, contents, damaged(path, "it is empty")
	} else if err != nil {
		return 0, contents, err
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: lockTimeout})
	if err != nil {
		return 0, contents, explainBolt(path, err)
	}
	defer db.Close()
	err = db.View(func(tx *bolt.Tx) error {
		pages, err := walkPages(tx, file)
		if err == nil {
			version, err = readVersion(tx)
		}
		if err == nil && version == 1 {
			err = contents.loadFormat1(tx)
		}
		if err == nil {
			err = pages.checkRest()
		}
		return err
	})
	return version, contents, explainBolt(path, err)
}

// explainBolt tells damage from what the system refused, such as a lock or a mapping.
func explainBolt(path string, err error) error {
	if err == nil {
		return nil
	}
	_, refused := errors.AsType[syscall.Errno](err)
	switch text := err.Error(); {
	case errors.Is(err, bolterrors.ErrTimeout):
		return fmt.Errorf("%s %w", path, ErrLocked)
	case errors.Is(err, ErrNewer):
		return fmt.Errorf("%s %w", path, err)
	case refused, strings.HasPrefix(text, "mmap"), strings.HasPrefix(text, "madvise"): // bbolt has only a text for those
		return fmt.Errorf("%s cannot be read: %w", path, err)
	default:
		return damaged(path, "%v", err)
	}
}

func readVersion(tx *bolt.Tx) (int, error) {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return 0, errors.New("it has no format version")
	}
	version, err := strconv.Atoi(string(meta.Get(versionKey)))
	switch {
	case err != nil || version < 1:
		return 0, errors.New("it has no format version")
	case version > formatVersion:
		return 0, fmt.Errorf("%w (its format is %d; this version reads up to %d)", ErrNewer, version, formatVersion)
	}
	return version, nil
}

func (c *Contents) loadFormat1(tx *bolt.Tx) error {
	waits, retained := tx.Bucket(waitsBucket), tx.Bucket(retainedBucket)
	if waits == nil || retained == nil {
		return errors.New("it lacks a bucket")
	}
	if value := tx.Bucket(metaBucket).Get(clockKey); value != nil {
		text, err := verified(value)
		if err := cmp.Or(err, json.Unmarshal(text, &c.clock)); err != nil {
			return err
		}
	}
	records, err := decodeAll(waits, func(r *waitRecord) []byte { return keyOf(waitKey(wire.Key{ReplyTo: r.ReplyTo, ID: r.ID}).name) })
	if err != nil {
		return err
	}
	for _, r := range records {
		c.Waits = append(c.Waits, r.wait())
	}
	c.Retained, err = decodeAll(retained, func(r *Retained) []byte { return keyOf(r.Topic) })
	return err
}

// verified returns the JSON of a record.
func verified(value []byte) ([]byte, error) {
	if len(value) < crc32.Size || binary.BigEndian.Uint32(value) != crc32.ChecksumIEEE(value[crc32.Size:]) {
		return nil, errors.New("a record fails its checksum")
	}
	return value[crc32.Size:], nil
}

func keyOf(name string) []byte {
	sum := sha256.Sum256([]byte(name))
	return sum[:]
}

// decodeAll returns a bucket's records. keyFor gives the key that each should have.
func decodeAll[R waitRecord | Retained](bucket *bolt.Bucket, keyFor func(*R) []byte) ([]*R, error) {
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
