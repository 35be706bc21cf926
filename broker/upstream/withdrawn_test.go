package upstream_test

import (
	"testing"

	"github.com/attesa-mqtt/attesa/internal/link"
	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestAReplyThatWaitedForTheBrokerIsJudgedAsItLeaves(t *testing.T) {
	const granted = "users: [{name: gw, publish: [plant], receive: [plant]}]"
	for name, changes := range map[string][]string{
		"a withdrawn grant": {"users: [{name: gw, receive: [plant.public]}]"},
		"a namesake":        {"users: [{name: other}]", granted},
	} {
		t.Run(name, func(t *testing.T) {
			theirs := testbed.Start(t, "waiter: {prefix: theirs}")
			relay, storage := testbed.NewRelay(t, theirs.Address), "data_dir: "+t.TempDir()+"\n"
			s, gw := start(t, at(t, relay.Address, storage+granted)), join(t, theirs.Address, "attesa", "gw")
			gw.arm(`"id":"w","durable":true,"message_class":"plant"`)
			relay.Down()
			testbed.Eventually(t, "the link is lost", func() bool { return !s.Waiter().Service("").Ready })
			publish := link.Request{
				Op:      wire.OpPublish,
				Payload: []byte(`{"message_class":"plant.secret","value":["x"]}`),
			}
			_, err := s.Waiter().Call(s.Waiter().NewClient("gw", ""), publish)
			check(t, err)
			equal(t, "outcomes", s.Waiter().Size().Kept, 1)

			for _, users := range changes {
				s.Reload(at(t, relay.Address, storage+users))
			}
			relay.Up()
			reply := gw.Reply()
			for reply.Status == "armed" { // its acknowledgement may have been lost with the link
				reply = gw.Reply()
			}
			equal(t, "the outcome", reply.Status+" "+reply.Error.Code, "rejected not_authorized")
		})
	}
}
