package store

import (
	"bytes"
	"slices"
	"strconv"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A wait's memory grows by a class at a time, and is saved at each. So it is stored
// in pieces of this size under keys of their own, and a save writes those that have
// changed. What does not fill a piece stands in the wait's record.
const pieceSize = 1 << 10

func pieceKey(wait key, n int) key { return key{pieceSpace, strconv.Itoa(n) + "\x00" + wait.name} }

// splitMemory returns the part of a memory that fills whole pieces, and the rest.
func splitMemory(memory []byte) (whole, rest []byte) {
	n := len(memory) - len(memory)%pieceSize
	return memory[:n], memory[n:]
}

// pieces are what the log has in pieces of each wait's memory.
type pieces struct {
	written map[key][]byte
	writing map[key][]byte // what the chunk in progress makes of that
}

// changeTo returns the ops that make whole a wait's pieces. They start the batch
// that saves or forgets it.
func (p *pieces) changeTo(wait key, whole []byte) (ops []op) {
	before, changed := p.writing[wait]
	if !changed {
		before = p.written[wait]
	}
	for at := 0; at < max(len(before), len(whole)); at += pieceSize {
		switch end := at + pieceSize; {
		case at >= len(whole):
			ops = append(ops, op{kind: opDelete, more: true, key: pieceKey(wait, at/pieceSize)})
		case at >= len(before) || !bytes.Equal(before[at:end], whole[at:end]):
			ops = append(ops, op{kind: opPut, more: true, key: pieceKey(wait, at/pieceSize), value: Message{Shared: whole[at:end]}})
		}
	}
	if len(ops) > 0 {
		p.writing[wait] = whole
	}
	return ops
}

// freedBy returns how much of a wait's pieces would be left over after o.
func (p *pieces) freedBy(o *op) int64 {
	freed := len(p.written[o.key])
	if o.turn != nil && o.turn.Save != nil {
		freed -= len(o.turn.Save.Memory)
	}
	return int64(max(0, freed))
}

// settle says that the chunk in progress has been written.
func (p *pieces) settle() {
	for wait, whole := range p.writing {
		p.written[wait] = whole
		if len(whole) == 0 {
			delete(p.written, wait)
		}
	}
}

func newPieces() pieces { return pieces{written: map[key][]byte{}, writing: map[key][]byte{}} }

// readPieces joins each wait's pieces among the last values of the log's keys.
func readPieces(values map[key][]byte) pieces {
	p := newPieces()
	for wait := range values {
		for n := 0; wait.space == waitSpace && len(values[pieceKey(wait, n)]) == pieceSize; n++ {
			p.written[wait] = append(p.written[wait], values[pieceKey(wait, n)]...)
		}
	}
	return p
}

// complete puts its pieces before what a wait's record has of its memory.
func (p *pieces) complete(w *wire.DurableWait) {
	if whole := p.written[waitKey(w.Key)]; whole != nil {
		w.Memory = slices.Concat(whole, w.Memory)
	}
}
