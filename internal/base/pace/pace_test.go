package pace

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyLongWorkRests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var p Pace
		for _, step := range []struct{ work, want time.Duration }{
			{0, 0}, {stretch / 2, 0}, {stretch / 2, rest}, {0, 0},
		} {
			time.Sleep(step.work)
			began := time.Now()
			p.Rest()
			if got := time.Since(began); got != step.want {
				t.Errorf("after %v more of work it rested for %v, want %v", step.work, got, step.want)
			}
		}
	})
}
