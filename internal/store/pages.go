package store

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
	if err := p.walk(uint64(tx.Cursor().Bucket().Root())); err != nil {
		return nil, err
	}
	return p, tx.ForEach(func(_ []byte, b *bolt.Bucket) error {
		if b.Root() == 0 { // small enough to stand inside its parent
			return nil
		}
		return p.walk(uint64(b.Root()))
	})
}

// claim marks a page, and those that continue it, as used. It returns how many
// elements and bytes they have.
func (p *pages) claim(id uint64) (elements int, length uint64, err error) {
	if id < 2 || id >= uint64(len(p.used)) { // the first two are the file's headers
		return 0, 0, fmt.Errorf("it has no page %d", id)
	}
	first, _ := p.tx.Page(int(id))
	for i := int(id); i <= int(id)+first.OverflowCount; i++ {
		if i == len(p.used) || p.used[i] || p.kind(i) == "free" {
			return 0, 0, fmt.Errorf("page %d is out of place", i)
		}
		p.used[i], length = true, length+uint64(p.size)
	}
	return first.Count, length, nil
}

func (p *pages) kind(id int) string {
	page, _ := p.tx.Page(id) // fails only without the free list, which was loaded
	return page.Type
}

// walk claims a tree's pages. After its header a page has a list of elements. A
// leaf's are flags, offset, key length and value length, of 4 bytes each; a
// branch's end in 8 bytes of its child's page number.
func (p *pages) walk(id uint64) error {
	const header, element = 16, 16
	count, length, err := p.claim(id)
	if err != nil {
		return err
	}
	kind, list := p.kind(int(id)), make([]byte, count*element)
	if kind != "leaf" && (kind != "branch" || count == 0) {
		return fmt.Errorf("page %d is no part of a tree", id)
	}
	_, err = p.file.ReadAt(list, int64(id)*int64(p.size)+header)
	field := func(at int) uint64 { return uint64(binary.NativeEndian.Uint32(list[at:])) }
	for at := 0; err == nil && at < len(list); at += element {
		if kind == "branch" {
			err = p.walk(binary.NativeEndian.Uint64(list[at+8:]))
		} else if uint64(header+at)+field(at+4)+field(at+8)+field(at+12) > length {
			err = fmt.Errorf("a record runs over the end of page %d", id)
		}
	}
	return err
}

// checkRest requires that whatever no bucket uses is free, or lists what is.
func (p *pages) checkRest() error {
	for id := 2; id < len(p.used); id++ {
		if p.used[id] || p.kind(id) == "free" {
			continue
		}
		if _, _, err := p.claim(uint64(id)); err != nil || p.kind(id) != "freelist" {
			return fmt.Errorf("page %d is neither used nor free", id)
		}
	}
	return nil
}
