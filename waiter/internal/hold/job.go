package hold

import (
	"encoding/binary"

	"github.com/attesa-mqtt/attesa/internal/base/varint"
	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Job is one match of a queue.
type Job struct {
	Seq       uint64 // 0 until it has been read from the store
	Condition string
	Match     *wire.Match
	Gap       bool // matches before it may be missing

	size limits.Bytes
}

// The flags of a stored job.
const (
	gapFlag = 1 << iota
	plainFlag
	retainedFlag
	base64Flag
)

// Encode returns the job as the store keeps it: head, and then value, which is the match's own.
//
// The format lasts. It is a byte of flags; the number of classes; the condition,
// source_guid, source_des and each class's topic, each after its length; and the
// value's JSON. Numbers are unsigned varints.
func (j *Job) Encode() (head, value []byte) {
	m := j.Match
	flags := bit(j.Gap, gapFlag) | bit(m.Plain, plainFlag)
	flags |= bit(m.Retained, retainedFlag) | bit(m.Value.Base64, base64Flag)
	head = append(make([]byte, 0, 64), flags)
	head = binary.AppendUvarint(head, uint64(len(m.Classes)))
	for _, text := range []string{j.Condition, m.SourceGUID, m.SourceDes} {
		head = appendText(head, text)
	}
	for _, c := range m.Classes {
		head = appendText(head, c.Topic())
	}
	return head, m.Value.JSON
}

func bit(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}

func appendText(out []byte, text string) []byte {
	return append(binary.AppendUvarint(out, uint64(len(text))), text...)
}

// decodeJob keeps data.
func decodeJob(data []byte) (_ *Job, ok bool) {
	if len(data) == 0 {
		return nil, false
	}
	flags, in := data[0], varint.Reader{Rest: data[1:]}
	m := &wire.Match{Plain: flags&plainFlag != 0, Retained: flags&retainedFlag != 0}
	classes := in.Number()
	job := &Job{Condition: string(in.Counted()), Match: m, Gap: flags&gapFlag != 0}
	m.SourceGUID = string(in.Counted())
	m.SourceDes = string(in.Counted())
	for ; classes > 0; classes-- {
		c, err := class.FromTopic(string(in.Counted()))
		if err != nil {
			return nil, false
		}
		m.Classes = append(m.Classes, c)
	}
	m.Value = wire.Value{JSON: in.Rest, Base64: flags&base64Flag != 0}
	return job, len(in.Rest) > 0
}
