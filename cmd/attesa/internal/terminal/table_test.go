package terminal

import (
	"testing"
	"time"
)

func TestTimesHaveTwoUnits(t *testing.T) {
	for d, want := range map[time.Duration]string{
		999 * time.Millisecond: "0s",
		time.Minute:            "1m00s",
		time.Hour - 1:          "59m59s",
		61 * time.Minute:       "1h01m",
		49 * time.Hour:         "2d01h",
	} {
		if got := Roughly(d); got != want {
			t.Errorf("%s is %s, want %s", d, got, want)
		}
	}
}
