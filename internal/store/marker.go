package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"io/fs"
	"os"
	"strconv"

	"github.com/attesa-mqtt/attesa/internal/store/format1"
	"github.com/attesa-mqtt/attesa/internal/store/log"
)

// The marker says which format a store has.
const (
	markerName = "attesa.db"
	draftName  = "attesa.db.new" // the marker, until the log that it stands for is whole

	firstLogFormat = 2
	formatVersion  = 3
)

// readMarker never writes. It returns the format, or 0 if there is no marker,
// and for format 1 what the file holds.
func readMarker(path string) (version int, contents Contents, err error) {
	start, err := readStart(path, markerSize+1)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, noContents(), nil
	}
	if err != nil {
		return 0, Contents{}, err
	}
	version = versionOf(start)
	if version == 0 {
		version, contents, err = readFormat1(path)
	} else if !bytes.Equal(start, markerOf(version)) {
		err = log.Damaged(path, "it is not as it was written")
	}
	if version > formatVersion {
		err = fmt.Errorf("%s %w (its format is %d; this version reads up to %d)",
			path, ErrNewer, version, formatVersion)
	}
	return version, contents, err
}

func readStart(path string, size int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, size))
}

func readFormat1(path string) (version int, c Contents, err error) {
	version, old, err := format1.Read(path)
	if err != nil {
		return 0, Contents{}, err
	}
	c = noContents()
	for _, m := range old.Retained {
		c.Retained = append(c.Retained, &Retained{
			Topic: m.Topic, Payload: m.Payload, QoS: m.QoS, Properties: m.Properties, Expires: m.Expires,
		})
	}
	if err := cmp.Or(c.decodeClock(old.Clock), c.decodeWaits(old.Waits)); err != nil {
		return 0, Contents{}, log.Damaged(path, "%v", err)
	}
	return version, c, nil
}

// Every release looks for the format under the key "version" in the bucket "meta"
// of a bbolt file, and takes anything else for damage, which it may set aside. So
// the marker is such a file, of four pages that never change: two headers, an empty
// list of free pages, and a leaf. Neither writing nor reading it takes bbolt, whose
// shared mapping some file systems refuse.
const (
	markerPageSize = 4096
	markerSize     = 4 * markerPageSize

	// A header's transaction number is this plus the format. bbolt's own never come near it.
	firstTransaction = 1 << 62
	transactionAt    = 64
	headerEnd        = 80
)

// The parts of a bbolt file, which has its numbers in the machine's own order.
type (
	boltPage struct {
		Number      uint64
		Kind, Count uint16
		_           uint32
	}
	boltHeader struct {
		Magic, Version, PageSize, _           uint32
		Root, _, FreeList, Pages, Transaction uint64
	}
	boltElement struct{ IsBucket, Offset, KeySize, ValueSize uint32 }
)

const leafPage, headerPage, freeListPage = 0x02, 0x04, 0x10

func appendBolt[P boltPage | boltHeader | boltElement | uint64](out []byte, part P) []byte {
	out, _ = binary.Append(out, binary.NativeEndian, part) // each has a fixed size
	return out
}

func markerHeader(page, version int) []byte {
	header := appendBolt(nil, boltHeader{
		Magic: 0xED0CDAED, Version: 2, PageSize: markerPageSize,
		Root: 3, FreeList: 2, Pages: 4, Transaction: firstTransaction + uint64(version),
	})
	sum := fnv.New64a()
	sum.Write(header)
	out := appendBolt(nil, boltPage{Number: uint64(page), Kind: headerPage})
	return appendBolt(append(out, header...), sum.Sum64())
}

// leafOf returns a page that has one key.
func leafOf(page uint64, isBucket uint32, key string, value []byte) []byte {
	const elementSize = 16
	out := appendBolt(nil, boltPage{Number: page, Kind: leafPage, Count: 1})
	out = appendBolt(out, boltElement{isBucket, elementSize, uint32(len(key)), uint32(len(value))})
	return append(append(out, key...), value...)
}

func markerOf(version int) []byte {
	bucket := make([]byte, 16) // it has no root, so its page follows
	bucket = append(bucket, leafOf(0, 0, "version", []byte(strconv.Itoa(version)))...)
	out := make([]byte, markerSize)
	copy(out, markerHeader(0, version))
	copy(out[markerPageSize:], markerHeader(1, version))
	copy(out[2*markerPageSize:], appendBolt(nil, boltPage{Number: 2, Kind: freeListPage}))
	copy(out[3*markerPageSize:], leafOf(3, 1, "meta", bucket))
	return out
}

// versionOf returns the format if either header is one of markerOf's, and otherwise 0.
func versionOf(marker []byte) int {
	for page := 0; page < 2 && len(marker) >= page*markerPageSize+headerEnd; page++ {
		header := marker[page*markerPageSize:][:headerEnd]
		version := int(uint16(binary.NativeEndian.Uint64(header[transactionAt:])))
		if bytes.Equal(header, markerHeader(page, version)) {
			return version
		}
	}
	return 0
}
