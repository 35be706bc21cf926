package varint

import (
	"bytes"
	"encoding/binary"
	"math"
	"testing"
)

const fields = "\xac\x02\x03abc"

func TestFieldsAreReadInOrder(t *testing.T) {
	r := Reader{Rest: []byte(fields + "rest")}
	n, text := r.Number(), r.Counted()
	if n != 300 || string(text) != "abc" || cap(text) != 3 || string(r.Rest) != "rest" || r.Short {
		t.Errorf("read %d and %q, which left %+v", n, text, r)
	}
}

func TestNothingIsLeftAfterAFieldThatIsCutShortOrMalformed(t *testing.T) {
	broken := [][]byte{bytes.Repeat([]byte{0xff}, 20)}
	for n := range len(fields) {
		broken = append(broken, []byte(fields[:n]))
	}
	for _, data := range broken {
		r := Reader{Rest: data}
		r.Number()
		if text := r.Counted(); len(text) > 0 || len(r.Rest) > 0 || !r.Short {
			t.Errorf("%q gave %q, and left %+v", data, text, r)
		}
	}
}

func TestASizeIsNeverNegative(t *testing.T) {
	r := Reader{Rest: binary.AppendUvarint(nil, math.MaxUint64)}
	if size := r.Size(); size != math.MaxInt64 {
		t.Errorf("the size is %d", size)
	}
}
