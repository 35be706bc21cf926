package log

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"sync"
)

// A scanner reads a segment's ops, and checks each.
type scanner struct {
	file    *os.File
	segment uint64
	size    int64 // it reads no further
	offset  int64 // of the next op

	buffer   *[blockSize]byte
	window   []byte // what was last read
	windowAt int64
	op       op

	shared   []byte // the last shared part that was fetched, or nil if that is lost
	sharedAt int64
}

var scanBuffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

func openScanner(dir *Dir, segment uint64, size int64) (*scanner, error) {
	file, err := os.Open(dir.segmentPath(segment))
	if err != nil {
		return nil, err
	}
	return &scanner{file: file, segment: segment, size: size, buffer: scanBuffers.Get().(*[blockSize]byte)}, nil
}

func (s *scanner) close() {
	scanBuffers.Put(s.buffer)
	_ = s.file.Close() // it was only read
}

// blame says where an error was met.
func (s *scanner) blame(err error) error {
	return fmt.Errorf("%s, at byte %d: %w", s.file.Name(), s.offset, err)
}

// peek returns the next n bytes.
func (s *scanner) peek(n int64) ([]byte, error) {
	if n > s.size-s.offset {
		return nil, errBroken
	}
	if s.offset < s.windowAt || s.offset+n > s.windowAt+int64(len(s.window)) {
		switch {
		case n <= blockSize:
			s.window = s.buffer[:min(blockSize, s.size-s.offset)]
		case n <= int64(cap(s.window)):
			s.window = s.window[:n]
		default:
			s.window = make([]byte, n)
		}
		read, err := s.file.ReadAt(s.window, s.offset)
		s.window, s.windowAt = s.window[:read], s.offset
		if errors.Is(err, io.EOF) || isUnreadable(err) {
			err = errBroken
		}
		if int64(read) < n {
			return nil, err
		}
	}
	return s.window[s.offset-s.windowAt:][:n], nil
}

// nextRaw returns the bytes of the next op, which last until the next call.
func (s *scanner) nextRaw() ([]byte, error) {
	frame, err := s.peek(frameSize)
	if err != nil {
		return nil, err
	}
	raw, err := s.peek(recordLength(frame))
	if err != nil {
		return nil, err
	}
	if _, ok := recordAt(raw, s.segment, 0); !ok {
		return nil, errBroken
	}
	s.offset += int64(len(raw))
	return raw, nil
}

// next returns the next op, which lasts until the next call.
func (s *scanner) next() (*op, error) {
	at := s.offset
	raw, err := s.nextRaw()
	if err == nil {
		err = s.op.decode(raw[frameSize:])
	}
	if err != nil {
		s.offset = at
		return nil, err
	}
	s.op.at, s.op.length = at, int64(len(raw))
	return &s.op, nil
}

// fillShared fetches an append's shared part, if that stands in an earlier op. If
// that is lost, so is o.
func (s *scanner) fillShared(o *op) error {
	if o.sharedAt == 0 {
		return nil
	}
	if o.sharedAt != s.sharedAt {
		shared, err := s.fetchShared(o.sharedAt)
		if err != nil {
			return err
		}
		s.shared, s.sharedAt = shared, o.sharedAt
	}
	o.value.Shared = s.shared
	if s.shared == nil {
		o.value.Shared, o.lost = make([]byte, o.size), true
	}
	return nil
}

func (s *scanner) fetchShared(at int64) ([]byte, error) {
	other := scanner{file: s.file, segment: s.segment, size: s.size, offset: at}
	other.buffer = scanBuffers.Get().(*[blockSize]byte)
	defer scanBuffers.Put(other.buffer)
	source, err := other.resume()
	if err != nil || source.lost || source.kind != opAppend {
		return nil, err
	}
	return bytes.Clone(source.value.Shared), nil
}

// resume is next at an offset that was noted earlier, and may by now lie within an opUnknown.
func (s *scanner) resume() (*op, error) {
	o, err := s.next()
	if !errors.Is(err, errBroken) {
		return o, err
	}
	wanted := s.offset
	for s.offset = 0; ; {
		o, err = s.next()
		if err != nil || s.offset > wanted {
			return o, err
		}
	}
}
