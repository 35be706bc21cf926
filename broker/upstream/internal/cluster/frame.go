package cluster

// This file is the format of the stream of records. What a release wrote must always open.

import (
	"encoding/binary"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/attesa-mqtt/attesa/internal/base/varint"
	"github.com/attesa-mqtt/attesa/internal/store"
)

// A frame is the changes of one round, in one message or several in a row. Each
// message has a label, as JSON in this header.
const labelHeader = "Attesa-Frame"

const formatVersion = 1

type label struct {
	Version  int    `json:"v"`
	Holder   string `json:"holder"`             // new for each time that a lease is taken
	More     bool   `json:"more,omitempty"`     // the frame goes on in the next message
	Released bool   `json:"released,omitempty"` // its holder has stopped

	// These are missing until the holder has read the records.
	Clock time.Duration `json:"clock_ns,omitempty"` // the service's
	Place uint64        `json:"place,omitempty"`    // the last message that the records have acted on
	First uint64        `json:"first,omitempty"`    // the oldest frame that still counts
}

// labelOf returns the zero label for a message that no waiter wrote.
func labelOf(header nats.Header) (l label) {
	if json.Unmarshal([]byte(header.Get(labelHeader)), &l) != nil {
		return label{}
	}
	return l
}

func (l label) header() nats.Header {
	l.Version = formatVersion
	text, _ := json.Marshal(l) // none of its types can fail
	return nats.Header{labelHeader: {string(text)}}
}

// appendChange writes the key's length and the key. Then comes 0 for a deletion, or
// else the value's length plus one, and the value. Numbers are unsigned varints.
func appendChange(frame []byte, c store.Change) []byte {
	frame = append(binary.AppendUvarint(frame, uint64(len(c.Key))), c.Key...)
	if c.Deleted {
		return append(frame, 0)
	}
	return append(binary.AppendUvarint(frame, uint64(len(c.Value))+1), c.Value...)
}

var errCutShort = errors.New("it is cut short")

// decodeFrame returns changes that share no memory with the frame.
func decodeFrame(frame []byte) (changes []store.Change, _ error) {
	for in := (varint.Reader{Rest: frame}); len(in.Rest) > 0; {
		c := store.Change{Key: string(in.Counted())}
		if length := in.Number(); length == 0 {
			c.Deleted = true
		} else {
			c.Value = append(c.Value, in.Bytes(length-1)...)
		}
		if in.Short {
			return nil, errCutShort
		}
		changes = append(changes, c)
	}
	return changes, nil
}
