package match

import (
	"strconv"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/wire"
)

func TestAFollowGivesBackTheRoomOfClassesThatItHasReported(t *testing.T) {
	const topics = 5000
	silent := newTracker(&wire.Condition{Silent: time.Minute}, true)
	for n := range topics {
		silent.hear(strconv.Itoa(n), hearing{at: time.Duration(n), passes: true}, nil)
	}
	for n := range topics {
		due := silent.due()
		if got := silent.runOut().Classes[0].Topic(); got != strconv.Itoa(n) || due != time.Minute+time.Duration(n) {
			t.Fatalf("silence %d is of %s, at %v", n, got, due)
		}
	}
	if room := cap(silent.all); room > 128 || silent.bytes != 0 || silent.lasting != 0 {
		t.Errorf("room is kept for %d classes; %d bytes and %d classes still count", room, silent.bytes, silent.lasting)
	}
}
