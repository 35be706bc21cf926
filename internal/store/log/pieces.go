package log

import (
	"bytes"
	"strconv"
	"strings"
)

// An [Encoder.Bulk] is stored in pieces of this size under keys of their own, and
// a save writes those that have changed. What does not fill a piece stands in the value.
const pieceSize = 1 << 10

func pieceKey(k Key, n int) Key { return Key{pieceSpace, strconv.Itoa(n) + "\x00" + k.Name} }

// splitBulk returns the part of a bulk that fills whole pieces, and the rest.
func splitBulk(bulk []byte) (whole, rest []byte) {
	n := len(bulk) - len(bulk)%pieceSize
	return bulk[:n], bulk[n:]
}

// pieces are what the log has in pieces of each key's bulk.
type pieces struct {
	written map[Key][]byte
	writing map[Key][]byte // what the chunk in progress makes of that
}

// changeTo returns the ops that make whole a key's pieces. They start the batch
// that saves or forgets it.
func (p *pieces) changeTo(k Key, whole []byte) (ops []op) {
	before, changed := p.writing[k]
	if !changed {
		before = p.written[k]
	}
	for at := 0; at < max(len(before), len(whole)); at += pieceSize {
		switch end := at + pieceSize; {
		case at >= len(whole):
			ops = append(ops, op{kind: opDelete, more: true, key: pieceKey(k, at/pieceSize)})
		case at >= len(before) || !bytes.Equal(before[at:end], whole[at:end]):
			piece := Message{Shared: whole[at:end]}
			ops = append(ops, op{kind: opPut, more: true, key: pieceKey(k, at/pieceSize), value: piece})
		}
	}
	if len(ops) > 0 {
		p.writing[k] = whole
	}
	return ops
}

// freedBy returns how much of a key's pieces would be left over after o.
func (p *pieces) freedBy(o *op) int64 {
	freed := len(p.written[o.key])
	if o.save != nil && o.save.value != nil {
		freed -= len(o.save.value.Bulk())
	}
	return int64(max(0, freed))
}

// settle says that the chunk in progress has been written.
func (p *pieces) settle() {
	for k, whole := range p.writing {
		p.written[k] = whole
		if len(whole) == 0 {
			delete(p.written, k)
		}
	}
}

func newPieces() pieces { return pieces{written: map[Key][]byte{}, writing: map[Key][]byte{}} }

// takePieces joins each key's pieces, and takes them out of c's values. What
// damage did to a piece, it did to its key. One that belongs to none is lost.
func takePieces(c *Contents, pieced Space) pieces {
	p := newPieces()
	for k := range c.Values {
		for n := 0; k.Space == pieced && len(c.Values[pieceKey(k, n)]) == pieceSize; n++ {
			piece := pieceKey(k, n)
			p.written[k] = append(p.written[k], c.Values[piece]...)
			delete(c.Values, piece)
			passOn(c.Lost, piece, k)
			passOn(c.MaybeStale, piece, k)
		}
	}
	for k := range c.Values {
		if k.Space == pieceSpace {
			_, name, _ := strings.Cut(k.Name, "\x00")
			c.Lost[k], c.Lost[Key{pieced, name}] = true, true
		}
	}
	return p
}

func passOn(set map[Key]bool, from, to Key) {
	if set[from] {
		delete(set, from)
		set[to] = true
	}
}
