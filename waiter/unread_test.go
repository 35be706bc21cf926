package waiter_test

import (
	"strings"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/stats"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/mqtt"
)

func TestAnOutcomeOutlastsAWeekendAndItsOwnDeadlineAndIsReportedIfItExpiresUnread(t *testing.T) {
	t.Parallel()
	const day = 24 * time.Hour
	dir, patient := t.TempDir(), durably("patient")+`,"timeout":"100d"`
	b := startOn(t, dir, "")
	s := newStation(t, b.Address, "gw")
	for _, request := range []string{durably("collected"), durably("unread"), patient} {
		s.ask(request)
		s.expectResumed(t, false)
	}
	s.Unsubscribe(s.replyTo)
	for _, topic := range []string{"collected", "unread", "patient"} {
		b.Dial(mqtt.Options{}).Publish(topic, "approved")
	}
	b.Stop()

	stopWithWallClock(t, dir, -29*day)
	b = startOn(t, dir, "")
	s = newStation(t, b.Address, "gw")
	s.ask(durably("collected"))
	s.Expect("matched", "approved")
	b.Stop()

	stopWithWallClock(t, dir, -2*day)
	b = startOn(t, dir, "")
	s = newStation(t, b.Address, "gw")
	s.ask(patient)
	s.Expect("matched", "approved")
	s.ask(durably("collected"))
	s.expectResumed(t, false)
	b.Log.Await(t, "expired unread.*id=unread")
	n := b.Waiter().Stats().Drops[stats.OutcomeExpired].Load()
	if n != 1 || strings.Contains(b.Log.String(), "id=collected") {
		t.Errorf("%d outcomes count as unread, and the log says:\n%s", n, b.Log)
	}
}
