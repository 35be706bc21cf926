package format1

import (
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	bolt "go.etcd.io/bbolt"
)

// pages checks that each page of the file has exactly one use. bbolt has no
// checksum for its structure: it follows a loop until memory runs out, its own
// Check included, and overwrites a page in use if that is listed as free.
type pages struct {
	tx   *bolt.Tx
	file *os.File
	size int
	used []bool
}

// walkPages makes it safe to read the buckets.
func walkPages(tx *bolt.Tx, file *os.File) (*pages, error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	if tx.Size() > info.Size() {
		return nil, errors.New("it is cut short")
	}
	size := tx.DB().Info().PageSize
	p := &pages{tx, file, size, make([]bool, tx.Size()/int64(size))}
	return p, p.walk(uint64(tx.Cursor().Bucket().Root()))
}

// claim marks a page, and those that continue it, as used, and returns them.
func (p *pages) claim(id uint64) ([]byte, error) {
	if id < 2 || id >= uint64(len(p.used)) { // the first two are the file's headers
		return nil, fmt.Errorf("it has no page %d", id)
	}
	first, _ := p.tx.Page(int(id))
	length := 0
	for i := int(id); i <= int(id)+first.OverflowCount; i++ {
		if i == len(p.used) || p.used[i] || p.kind(i) == "free" {
			return nil, fmt.Errorf("page %d is out of place", i)
		}
		p.used[i], length = true, length+p.size
	}
	page := make([]byte, length)
	_, err := p.file.ReadAt(page, int64(id)*int64(p.size))
	return page, err
}

func (p *pages) kind(id int) string {
	page, _ := p.tx.Page(id) // fails only without the free list, which was loaded
	return page.Type
}

// walk claims the pages of the tree whose root this is.
func (p *pages) walk(id uint64) error {
	page, err := p.claim(id)
	if err != nil {
		return err
	}
	return p.walkElements(page)
}

// In bbolt's format a page's header has its type at byte 8, and at byte 10 the
// number of elements that follow. A branch's elements end in a page number. A
// leaf's are flags, offset, key length and value length. A bucket's value starts
// with its root's page number or, if that is 0, has a page after its own header.
const (
	headerSize, elementSize = 16, 16
	branchPage, leafPage    = 1, 2
	bucketFlag              = 1
)

var errMalformedPage = errors.New("a page is malformed")

func (p *pages) walkElements(page []byte) (err error) {
	if len(page) < headerSize {
		return errMalformedPage
	}
	order := binary.NativeEndian
	kind, end := order.Uint16(page[8:]), headerSize+elementSize*int(order.Uint16(page[10:]))
	if end > len(page) || kind != leafPage && (kind != branchPage || end == headerSize) {
		return errMalformedPage
	}
	for at := headerSize; err == nil && at < end; at += elementSize {
		element := page[at:]
		if kind == branchPage {
			err = p.walk(order.Uint64(element[8:]))
			continue
		}
		start := uint64(order.Uint32(element[4:])) + uint64(order.Uint32(element[8:]))
		length := uint64(order.Uint32(element[12:]))
		switch {
		case start+length > uint64(len(element)):
			err = errMalformedPage
		case order.Uint32(element)&bucketFlag != 0:
			err = p.walkBucket(element[start : start+length])
		}
	}
	return err
}

func (p *pages) walkBucket(value []byte) error {
	if len(value) < headerSize {
		return errMalformedPage
	}
	if root := binary.NativeEndian.Uint64(value); root != 0 {
		return p.walk(root)
	}
	return p.walkElements(value[headerSize:])
}

// checkRest requires that whatever no bucket uses is free, or lists what is.
func (p *pages) checkRest() error {
	for id := 2; id < len(p.used); id++ {
		if p.used[id] || p.kind(id) == "free" {
			continue
		}
		if _, err := p.claim(uint64(id)); err != nil || p.kind(id) != "freelist" {
			return fmt.Errorf("page %d is neither used nor free", id)
		}
	}
	return nil
}
