package match

import (
	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/where"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

// A Sample is a copy of a message, kept to say why it did not end a wait.
type Sample struct {
	text          []byte // its topics, each ended by a NUL, and then its payload
	topics        int    // bytes of them
	size          int    // of the payload, which may not have been kept
	plain, stored bool
	fields        *where.Payload
}

// Take makes s a copy of m, in the memory that s has.
func (s *Sample) Take(m *Offered, withPayload bool) {
	text := s.text[:0]
	for _, c := range m.Classes {
		text = append(append(text, c.Topic()...), 0)
	}
	*s = Sample{text, len(text), len(m.Payload), m.Plain, m.Stored, nil}
	if withPayload {
		s.text = append(s.text, m.Payload...)
	}
}

// Size returns the bytes that s holds.
func (s *Sample) Size() int { return cap(s.text) }

// Classes returns the message's classes, which last until the next Take.
func (s *Sample) Classes() []class.Class { return classesOf(jsontext.View(s.text[:s.topics])) }

// Read returns a new reader of the payload, or nil if that was not kept.
func (s *Sample) Read() *where.Payload {
	if len(s.text)-s.topics < s.size {
		return nil
	}
	m := wire.Message{Payload: s.text[s.topics:], Plain: s.plain}
	return &m.Read().Fields
}

// ReadOnce is Read with one reader for all calls, which must not overlap.
func (s *Sample) ReadOnce() *where.Payload {
	if s.fields == nil {
		s.fields = s.Read()
	}
	return s.fields
}
