package waiter_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

var _ link.Embedded = (*sinkBroker)(nil)

func (s *sinkBroker) SendPlain(_ *link.Sending, _ []wire.Condition, step link.Step) {
	step(link.Retained{Messages: s.retained}, nil)
}

func TestAWaitThatPublishesNothingPaysNothingForThat(t *testing.T) {
	s := newSink(t)
	client, m := s.NewClient("", "gw"), plain("a/b", "1")
	const wait = `{"id":"7","message_class":"a.b","reply_to":"attesa/reply/gw"}`
	request := link.Request{Op: wire.OpWait, Payload: []byte(wait)}
	n := testing.AllocsPerRun(1000, func() {
		s.Handle(client, request)
		s.Offer(m)
	})
	if n > 5 {
		t.Errorf("%v allocations from a request to its reply", n)
	}
}
