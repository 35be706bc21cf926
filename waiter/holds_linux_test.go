package waiter_test

import (
	"fmt"
	"syscall"
	"testing"
	"time"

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

func TestAServiceThatStoodStillReadsRenewalsAndReleasesBeforeLeasesRunOut(t *testing.T) {
	t.Parallel()
	const lease = 2 * time.Second
	server := serveOn(t, t.TempDir())
	s, dead := newStation(t, server.Address, "gw"), newStation(t, server.Address, "dead")
	s.create(`"queue":"q","message_class":"order"`)
	s.Publish("order", "1")
	job := s.take(fmt.Sprintf(`"queue":"q","lease":"%v"`, lease))
	lock := s.take(fmt.Sprintf(`"lock":"press","lease":"%v"`, lease))
	dead.take(fmt.Sprintf(`"lock":"saw","lease":"%v"`, lease))

	same(t, "pausing", server.Signal(syscall.SIGSTOP), nil)
	<-time.After(lease) // the fault itself
	s.Send(s.Packet(s.request("renew", fmt.Sprintf(`"fence":%d`, lock.Fence))))
	s.Send(s.Packet(s.request("release", fmt.Sprintf(`"fence":%d`, job.Fence))))
	same(t, "resuming", server.Signal(syscall.SIGCONT), nil)
	same(t, "renew", s.Reply().Status, "done")
	same(t, "release", s.Reply().Status, "done")
	s.take(`"lock":"saw"`)
	s.ask(`"queue":"q","timeout":"1ms"`)
	s.Expect("timeout")
}
