package codec

import (
	"encoding/binary"
	"math/bits"
)

// maxVarintSize is the most bytes that one of MQTT's variable integers may take.
const maxVarintSize = 4

// LargestPacket is what MQTT's length field can express.
const LargestPacket = 1<<28 - 1

// Frame returns the sizes of the fixed header and of the whole packet that data
// starts with. Both are 0 while that header is incomplete.
func Frame(data []byte) (header, size int, err error) {
	if len(data) < 2 {
		return 0, 0, nil
	}
	length, n := varint(data[1:])
	switch {
	case n > 0:
		return 1 + n, 1 + n + length, nil
	case len(data) > maxVarintSize:
		return 0, 0, errLength
	}
	return 0, 0, nil
}

// varint returns the variable integer that data starts with, and its size.
// The size is 0 if it is cut short or too long.
func varint(data []byte) (value, size int) {
	v, size := binary.Uvarint(data[:min(len(data), maxVarintSize)])
	return int(v), size
}

// varintSize returns the size of a variable integer in its shortest form.
func varintSize(value int) int { return (bits.Len(uint(value)|1) + 6) / 7 }

// withLength adds to a size the bytes that it takes to state it.
func withLength(size int) int { return varintSize(size) + size }

// fieldSize returns the size of the string or binary field that data starts
// with, its length included, or 0 if it is cut short.
func fieldSize(data []byte) int {
	if len(data) < 2 {
		return 0
	}
	size := 2 + int(binary.BigEndian.Uint16(data))
	if size > len(data) {
		return 0
	}
	return size
}

func appendVarint(out []byte, value int) []byte { return binary.AppendUvarint(out, uint64(value)) }

func appendField[T string | []byte](out []byte, value T) []byte {
	return append(binary.BigEndian.AppendUint16(out, uint16(len(value))), value...)
}
