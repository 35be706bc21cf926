package route

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/base/jsontext"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func text(m *Message) string {
	return m.Class.Topic() + " " + string(m.Payload.Before) + string(m.Payload.Shared) + string(m.Payload.After)
}

func TestAKeptMessageOutlastsTheBufferThatItWasReadInto(t *testing.T) {
	buffer := []byte("door[open]")
	m := Message{
		Class:    topic(jsontext.View(buffer[:4])),
		Payload:  wire.Payload{Before: buffer[4:5], Shared: buffer[5:9], After: buffer[9:]},
		Borrowed: true,
	}
	kept := m.Keep()
	clear(buffer)
	if text(kept) != "door [open]" || kept.Borrowed {
		t.Errorf("it became %q", text(kept))
	}
	if m.Keep() != kept || kept.Keep() != kept {
		t.Error("it was copied again")
	}
}

func TestAKeptReplySharesItsValueButNotTheRequestsTopic(t *testing.T) {
	request := []byte("replies/me")
	scratch := []byte("{}")
	value := []byte("value")
	m := Message{
		Class:   topic(jsontext.View(request)),
		Payload: wire.Payload{Before: scratch[:1], Shared: value, After: scratch[1:]},
		Reply:   true,
	}
	kept := m.Keep()
	clear(request)
	clear(scratch)
	if text(kept) != "replies/me {value}" || !kept.Reply {
		t.Errorf("it became %q", text(kept))
	}
	if &kept.Payload.Shared[0] != &value[0] {
		t.Error("its value was copied")
	}
}

func TestAMessageIsSentAtTheLowerQoSAndRetainedOnlyIfAsked(t *testing.T) {
	for _, c := range []struct {
		terms   Terms
		message Message
		qos     byte
		retain  bool
	}{
		{Terms{QoS: 2}, Message{QoS: 1, Retain: true}, 1, false},
		{Terms{QoS: 0, RetainAsPublished: true}, Message{QoS: 2, Retain: true}, 0, true},
		{Terms{QoS: 2, RetainAsPublished: true}, Message{QoS: 2}, 2, false},
	} {
		if e := c.terms.Envelope(&c.message); e.QoS != c.qos || e.Retain != c.retain {
			t.Errorf("%+v gave %+v", c, e)
		}
	}
}
