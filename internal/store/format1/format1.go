// Package format1 reads an attesa.db that bbolt wrote. In format 1 that was the
// whole store, which package store migrates from what is read here. The releases
// that came next had it say only their format.
package format1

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
	"os"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"time"

	bolt "go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/attesa-mqtt/attesa/internal/base/parallel"
	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// Contents are what a store of format 1 holds.
type Contents struct {
	Clock    []byte   // JSON, or nil
	Waits    [][]byte // JSON, as later formats have it too
	Retained []*Retained
}

// A Retained is a retained message.
type Retained struct {
	Topic      string    `json:"topic"`
	Payload    []byte    `json:"payload"`
	QoS        byte      `json:"qos"`
	Properties []byte    `json:"properties"`
	Expires    time.Time `json:"expires"`
}

// A waitName is the part of a wait's record that its key is made of.
type waitName struct {
	ReplyTo string `json:"reply_to"`
	ID      string `json:"id"`
}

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

// Read checks the whole file, and never writes. It returns the format, and for
// format 1 what it holds. Of a later one it reads only what every format has.
func Read(path string) (version int, contents Contents, err error) {
	// bbolt trusts its pages: a damaged one panics, or faults in the mapping.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if cause := recover(); cause != nil {
			err = log.Damaged(path, "%v", cause)
		}
	}()
	file, err := os.Open(path)
	if err != nil {
		return 0, contents, err
	}
	defer file.Close()
	if _, err := file.ReadAt(make([]byte, 1), 0); errors.Is(err, io.EOF) {
		return 0, contents, log.Damaged(path, "it is empty")
	} else if err != nil {
		return 0, contents, err
	}
	db, err := bolt.Open(path, 0o600, &bolt.Options{ReadOnly: true, PreLoadFreelist: true, Timeout: log.LockTimeout})
	if err != nil {
		return 0, contents, explainBolt(path, err)
	}
	defer db.Close()
	err = db.View(func(tx *bolt.Tx) error {
		pages, err := walkPages(tx, file)
		if err == nil {
			version, err = readVersion(tx)
		}
		if err != nil || version > 1 {
			return err
		}
		return cmp.Or(contents.load(tx), pages.checkRest())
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
		return fmt.Errorf("%s %w", path, log.ErrLocked)
	case refused, strings.HasPrefix(text, "mmap"), strings.HasPrefix(text, "madvise"): // those have only a text
		return fmt.Errorf("%s cannot be read: %w", path, err)
	default:
		return log.Damaged(path, "%v", err)
	}
}

func readVersion(tx *bolt.Tx) (int, error) {
	meta := tx.Bucket(metaBucket)
	if meta == nil {
		return 0, errors.New("it has no format version")
	}
	version, err := strconv.Atoi(string(meta.Get(versionKey)))
	if err != nil || version < 1 {
		return 0, errors.New("it has no format version")
	}
	return version, nil
}

func (c *Contents) load(tx *bolt.Tx) error {
	waits, retained := tx.Bucket(waitsBucket), tx.Bucket(retainedBucket)
	if waits == nil || retained == nil {
		return errors.New("it lacks a bucket")
	}
	if value := tx.Bucket(metaBucket).Get(clockKey); value != nil {
		text, err := verified(value)
		if err != nil {
			return err
		}
		c.Clock = bytes.Clone(text)
	}
	_, texts, err := decodeAll(waits, func(w *waitName) string { return w.ReplyTo + "\x00" + w.ID })
	if err != nil {
		return err
	}
	for _, text := range texts {
		c.Waits = append(c.Waits, bytes.Clone(text))
	}
	c.Retained, _, err = decodeAll(retained, func(r *Retained) string { return r.Topic })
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

// decodeAll returns a bucket's records, and their JSON for as long as the transaction lasts.
func decodeAll[R waitName | Retained](bucket *bolt.Bucket, nameOf func(*R) string) ([]*R, [][]byte, error) {
	var keys, texts [][]byte
	err := bucket.ForEach(func(key, _ []byte) error {
		// Looking it up proves the branches. All of it is read here, where a fault is caught.
		text, err := verified(bucket.Get(key))
		keys, texts = append(keys, key), append(texts, text)
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	if uint64(len(keys)) != bucket.Sequence() {
		return nil, nil, fmt.Errorf("it has %d records where there should be %d", len(keys), bucket.Sequence())
	}
	records := make([]*R, len(keys))
	return records, texts, parallel.Each(len(keys), func(i int) error {
		err := json.Unmarshal(texts[i], &records[i])
		if err == nil && (records[i] == nil || !bytes.Equal(keyOf(nameOf(records[i])), keys[i])) {
			return errors.New("a record stands under the wrong key")
		}
		return err
	})
}
