package waiter_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAFailingDiskGivesNoHoldAndAcknowledgesNoJob(t *testing.T) {
	t.Parallel()
	server := serveOn(t, t.TempDir())
	s, next := newStation(t, server.Address, "gw"), newStation(t, server.Address, "next")
	s.create(`"queue":"q","message_class":"order"`)
	held := s.take(`"lock":"press","lease":"1h"`)
	next.ask(`"lock":"press"`)

	mend := limitFiles(t, server, 1)
	if ack := s.PublishMessage(mqtt.Message{Topic: "order", Payload: "1", QoS: 1}); ack.Code < 0x80 {
		t.Errorf("a job that is not stored was acknowledged: %+v", ack)
	}
	s.ask(`"lock":"saw"`)
	s.ExpectRejected("limit")
	same(t, "renew", s.use("renew", held), "done")
	same(t, "release", s.use("release", held), "interrupted")
	next.ExpectNothing()

	mend()
	next.Expect("matched")
}
