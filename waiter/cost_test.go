package waiter_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/wire"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func TestAPublishThatNoWaitWantsAllocatesNothing(t *testing.T) {
	b := testbed.Start(t, "")
	s := newStation(t, b.Address, "gw")
	s.ask(`"message_class":"plant.line1","timeout":"1h"`)
	s.ask(`"message_class":"*.*.rpc","where":{"id":1}`)
	c, _ := class.Parse("plant.line2.meter")
	m := wire.Message{Classes: []class.Class{c}, Payload: []byte(`{"id":1}`), Plain: true}
	if n := testing.AllocsPerRun(1000, func() { b.Waiter().Offer(m) }); n != 0 {
		t.Errorf("%v allocations", n)
	}
}
