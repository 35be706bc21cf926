// Package varint reads stored fields: unsigned varints, and bytes whose length is one.
package varint

import (
	"encoding/binary"
	"math"
)

// A Reader takes fields from the front of Rest. One that is cut short or malformed
// sets Short and empties Rest, so a caller may read them all and then check once.
type Reader struct {
	Rest  []byte
	Short bool
}

// Number reads an unsigned varint.
func (r *Reader) Number() uint64 {
	n, length := binary.Uvarint(r.Rest)
	if length <= 0 {
		*r = Reader{Short: true}
		return 0
	}
	r.Rest = r.Rest[length:]
	return n
}

// Size is Number, but is never negative as an int64.
func (r *Reader) Size() int64 { return int64(min(r.Number(), math.MaxInt64)) }

// Bytes reads n bytes. They share the memory of Rest, and appending to them copies.
func (r *Reader) Bytes(n uint64) []byte {
	if n > uint64(len(r.Rest)) {
		*r = Reader{Short: true}
		return nil
	}
	field := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return field
}

// Counted reads a length, and then that many bytes.
func (r *Reader) Counted() []byte { return r.Bytes(r.Number()) }
