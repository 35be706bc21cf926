package store

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"time"

	"github.com/attesa-mqtt/attesa/internal/parallel"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

// A Retained is a retained message. Its JSON is format 1's record.
type Retained struct {
	Topic      string    `json:"topic"`
	Payload    []byte    `json:"payload"`
	QoS        byte      `json:"qos,omitempty"`
	Properties []byte    `json:"properties,omitempty"` // as in an MQTT 5 PUBLISH, less the expiry
	Expires    time.Time `json:"expires,omitzero"`
	StopWill   bool      `json:"-"` // it is a will that the service's own stop set off
}

const stopWillFlag = 4 // beside the QoS

func (m *Retained) encode() Message {
	flags, expires := uint64(m.QoS), uint64(0)
	if m.StopWill {
		flags |= stopWillFlag
	}
	if !m.Expires.IsZero() {
		expires = uint64(m.Expires.UnixNano())
	}
	return Message{Head: appendNumbers(nil, flags, expires, uint64(len(m.Properties))), Shared: m.Properties, Tail: m.Payload}
}

func decodeRetained(topic string, value []byte) (*Retained, error) {
	in := fieldReader{rest: value}
	flags, expires, properties := in.number(), in.number(), in.bytes(in.number())
	if in.short {
		return nil, errBroken
	}
	m := &Retained{Topic: topic, Payload: in.rest, QoS: byte(flags & 3), StopWill: flags&stopWillFlag != 0}
	if len(properties) > 0 {
		m.Properties = properties
	}
	if expires != 0 {
		m.Expires = time.Unix(0, int64(expires)).UTC()
	}
	return m, nil
}

func waitKey(k wire.Key) key { return key{waitSpace, k.ReplyTo + "\x00" + k.ID} }

func (r *clockRecord) encode() Message {
	text, _ := encodeJSON(r) // fails only for a year past 9999, and the empty record is then ignored
	return Message{Shared: text}
}

func encodeJSON[R clockRecord | waitRecord](r *R) ([]byte, error) {
	out := bytes.NewBuffer(make([]byte, 0, 512))
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false) // a value comes back byte for byte
	err := encoder.Encode(r)
	return out.Bytes(), err
}

// decodeContents takes over the last value of each key.
func decodeContents(values map[key][]byte) (c Contents, err error) {
	c.Records = map[string][]byte{}
	var waits [][]byte
	for k, value := range values {
		switch k.space {
		case recordSpace:
			c.Records[k.name] = value
		case waitSpace:
			waits = append(waits, value)
		case retainedSpace:
			m, failure := decodeRetained(k.name, value)
			c.Retained, err = append(c.Retained, m), cmp.Or(err, failure)
		case clockSpace:
			if len(value) > 0 {
				err = cmp.Or(err, json.Unmarshal(value, &c.clock))
			}
		}
	}
	clear(values)
	c.Waits = slices.Grow(c.Waits, len(waits))[:len(waits)]
	err = cmp.Or(err, parallel.Each(len(waits), func(i int) error {
		var r waitRecord
		err := json.Unmarshal(waits[i], &r)
		c.Waits[i], waits[i] = r.wait(), nil
		return err
	}))
	return c, err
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
