package store

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/base/parallel"
	"github.com/attesa-mqtt/attesa/internal/base/varint"
	"github.com/attesa-mqtt/attesa/internal/store/log"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// The kinds of key. Their numbers are part of the format, and 5 is the log's own.
const (
	clockSpace log.Space = 1 + iota
	waitSpace
	retainedSpace
	recordSpace
)

var clockKey = log.Key{Space: clockSpace}

// A Retained is a retained message.
type Retained struct {
	Topic      string
	Payload    []byte
	QoS        byte
	Properties []byte // as in an MQTT 5 PUBLISH, less the expiry
	Expires    time.Time
	StopWill   bool // it is a will that the service's own stop set off
	MaybeStale bool // damage may have taken a later one, so it must meet no wait
}

// The flags beside the QoS.
const (
	stopWillFlag   = 4
	maybeStaleFlag = 8
)

func (m *Retained) encode() Message {
	flags, expires := uint64(m.QoS), uint64(0)
	if m.StopWill {
		flags |= stopWillFlag
	}
	if m.MaybeStale {
		flags |= maybeStaleFlag
	}
	if !m.Expires.IsZero() {
		expires = uint64(m.Expires.UnixNano())
	}
	head := binary.AppendUvarint(nil, flags)
	head = binary.AppendUvarint(head, expires)
	head = binary.AppendUvarint(head, uint64(len(m.Properties)))
	return Message{Head: head, Shared: m.Properties, Tail: m.Payload}
}

func decodeRetained(topic string, value []byte) (*Retained, error) {
	in := varint.Reader{Rest: value}
	flags, expires, properties := in.Number(), in.Number(), in.Counted()
	if in.Short {
		return nil, fmt.Errorf("the retained message of %q is cut short", topic)
	}
	m := &Retained{Topic: topic, Payload: in.Rest, QoS: byte(flags & 3)}
	m.StopWill, m.MaybeStale = flags&stopWillFlag != 0, flags&maybeStaleFlag != 0
	if len(properties) > 0 {
		m.Properties = properties
	}
	if expires != 0 {
		m.Expires = time.Unix(0, int64(expires)).UTC()
	}
	return m, nil
}

func waitKey(k wire.Key) log.Key { return log.Key{Space: waitSpace, Name: k.ReplyTo + "\x00" + k.ID} }

// waitNamed is the inverse of waitKey.
func waitNamed(k log.Key) wire.Key {
	replyTo, id, _ := strings.Cut(k.Name, "\x00")
	return wire.Key{ReplyTo: replyTo, ID: id}
}

func readKey(k wire.Key) log.Key { return log.Key{Space: readSpace, Name: waitKey(k).Name} }

// A savedWait is a [log.Encoder]. Its memory grows by a class at a time, and is saved at each.
type savedWait wire.DurableWait

func (w *savedWait) Bulk() []byte { return w.Memory }

func (w *savedWait) Encode(endOfMemory []byte) ([]byte, error) {
	record := recordWait((*wire.DurableWait)(w))
	record.Memory = endOfMemory
	return encodeJSON(record)
}

func (r *clockRecord) encode() []byte {
	text, _ := encodeJSON(r) // fails only for a year past 9999, and the empty record is then ignored
	return text
}

func encodeJSON[R any](r *R) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, 512))
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false) // a value comes back byte for byte
	err := encoder.Encode(r)
	return out.Bytes(), err
}

// decodeContents takes over what the log had.
func decodeContents(found log.Contents) (c Contents, err error) {
	c = noContents()
	c.takeQueues(found.Queues)
	c.Gap = found.Gap
	c.lost = found.Lost
	c.maybeStale = found.MaybeStale
	rewound, _ := strconv.ParseInt(string(found.Values[rewoundKey]), 10, 64) // there may be none
	c.rewound = time.Duration(rewound)
	var waits [][]byte
	for k, value := range found.Values {
		if c.lost[k] && k.Space != waitSpace { // it was replaced, and only a wait can say so
			continue
		}
		if k.Space >= firstKindSpace {
			c.addOfKind(k, value)
		}
		switch k.Space {
		case recordSpace:
			c.Records[k.Name] = value
		case waitSpace:
			waits = append(waits, value)
		case retainedSpace:
			m, failure := decodeRetained(k.Name, value)
			c.Retained, err = append(c.Retained, m), cmp.Or(err, failure)
		}
	}
	clock := found.Values[clockKey]
	clear(found.Values)
	if err := cmp.Or(err, c.decodeClock(clock), c.decodeWaits(waits)); err != nil {
		return Contents{}, err
	}
	for _, w := range c.Waits {
		_, w.Read = c.kinds[readSpace][readKey(w.Key).Name]
		if pieces := found.Pieces[waitKey(w.Key)]; pieces != nil {
			w.Memory = slices.Concat(pieces, w.Memory)
		}
	}
	return c, nil
}

func (c *Contents) decodeClock(text []byte) error {
	if len(text) == 0 {
		return nil
	}
	return json.Unmarshal(text, &c.clock)
}

// decodeWaits lets go of each text as it goes.
func (c *Contents) decodeWaits(texts [][]byte) error {
	c.Waits = slices.Grow(c.Waits, len(texts))[:len(texts)]
	return parallel.Each(len(texts), func(i int) error {
		var r waitRecord
		err := json.Unmarshal(texts[i], &r)
		c.Waits[i], texts[i] = r.wait(), nil
		return err
	})
}

// sort puts retained messages in the order of their topics, and waits in that of their arming.
func (c *Contents) sort() {
	slices.SortFunc(c.Retained, func(a, b *Retained) int { return strings.Compare(a.Topic, b.Topic) })
	slices.SortFunc(c.Waits, func(a, b *wire.DurableWait) int {
		if a.Since != b.Since {
			return cmp.Compare(a.Since, b.Since)
		}
		return cmp.Or(strings.Compare(a.ReplyTo, b.ReplyTo), strings.Compare(a.ID, b.ID))
	})
}
