package waiter_test

import (
	"fmt"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func (s station) join(id string, parties int) {
	s.ask(fmt.Sprintf(`"id":%q,"barrier":"shift.start","parties":%d`, id, parties))
}

// die cuts a station's connection without a word, and returns when the broker has noticed.
func (s station) die(t *testing.T, b *testbed.Broker) {
	connections := &b.Waiter().Stats().Connections
	before := connections.Load()
	s.Close()
	testbed.Eventually(t, "the connection ended", func() bool { return connections.Load() < before })
}

func TestABarrierReleasesItsMembersTogetherRoundAfterRound(t *testing.T) {
	b := testbed.Start(t, "")
	var members []station
	var ids []string
	for i := range 20 {
		ids = append(ids, fmt.Sprint("robot-", 20-i))
		members = append(members, newStation(t, b.Address, ids[i]))
	}
	for range 3 {
		for i, m := range members {
			members[0].ExpectNothing()
			m.join(ids[i], 20)
		}
		for _, m := range members {
			m.Expect("matched", ids...)
		}
	}
}

func TestABarrierIgnoresAMemberThatDied(t *testing.T) {
	for _, persistent := range []bool{false, true} {
		b := testbed.Start(t, "")
		first := newStation(t, b.Address, "first")
		second := newStation(t, b.Address, "second")
		third := newStation(t, b.Address, "third")
		dead := stationWith(t, b.Address, mqtt.Options{ClientID: "dead", Persistent: persistent})
		first.join("first", 3)
		dead.join("dead", 3)
		dead.die(t, b)
		second.join("second", 3)
		first.ExpectNothing()
		third.join("third", 3)
		for _, m := range []station{first, second, third} {
			m.Expect("matched", "first", "second", "third")
		}
	}
}

func TestAMemberThatRestartsCountsOnce(t *testing.T) {
	for _, persistent := range []bool{false, true} {
		b := testbed.Start(t, "")
		o := mqtt.Options{ClientID: "saw", Persistent: persistent}
		stationWith(t, b.Address, o).join("saw", 2)
		// the old connection is still open
		saw, drill := stationWith(t, b.Address, o), newStation(t, b.Address, "drill")
		saw.join("saw", 2)
		saw.ExpectNothing()
		drill.join("drill", 2)
		saw.Expect("matched", "saw", "drill")
		saw.ExpectNothing()
	}
}

func TestAMemberThatComesBackCompletesTheBarrier(t *testing.T) {
	b := testbed.Start(t, "")
	o := mqtt.Options{ClientID: "saw", Persistent: true}
	saw, drill := stationWith(t, b.Address, o), newStation(t, b.Address, "drill")
	saw.join("saw", 2)
	saw.die(t, b)
	drill.join("drill", 2)
	drill.ExpectNothing()
	b.Dial(o).Expect("matched", "saw", "drill")
	drill.Expect("matched", "saw", "drill")
}

func TestABarrierHasOneSizeAndNeedsBothGrants(t *testing.T) {
	b := testbed.Start(t, "users:\n"+stationUser("both", "shift", "shift")+stationUser("mute", "", "shift")+
		stationUser("deaf", "shift", ""))
	both := newStation(t, b.Address, "both")
	both.join("a", 2)
	both.join("b", 3)
	both.ExpectRejected("bad_request")
	for _, name := range []string{"mute", "deaf"} {
		s := newStation(t, b.Address, name)
		s.join(name, 2)
		s.ExpectRejected("not_authorized")
	}
	both.join("c", 2)
	both.expectText(t, `{"id":"a","status":"matched","value":["a","c"],"message_class":["shift.start"]}`)
}
