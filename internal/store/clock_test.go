package store_test

import (
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
)

const year = 365 * 24 * time.Hour

// A wallClock runs with the bubble's time, and can be stepped.
type wallClock struct{ offset atomic.Int64 }

func (c *wallClock) now() time.Time       { return time.Now().Add(time.Duration(c.offset.Load())) }
func (c *wallClock) step(d time.Duration) { c.offset.Add(int64(d)) }

func (c *wallClock) open(t *testing.T, dir string) *store.Store {
	s, _, err := store.Open(dir, store.Options{Wall: c.now})
	check(t, err)
	return s
}

func TestTheServiceClock(t *testing.T) {
	for name, c := range map[string]struct {
		stepWhileRunning, stepWhileStopped time.Duration
		crash                              bool
		least, most                        time.Duration // counted of 10 minutes running and an hour stopped
	}{
		"counts a stop":                       {0, 0, false, 70 * time.Minute, 70 * time.Minute},
		"counts a stop after a crash":         {0, 0, true, 70 * time.Minute, 70 * time.Minute},
		"ignores a step forward":              {year, 0, true, 70 * time.Minute, 70 * time.Minute},
		"ignores a step back":                 {-year, 0, true, 70 * time.Minute, 70 * time.Minute},
		"does not go back over a restart":     {0, -30 * year, false, 10 * time.Minute, 10 * time.Minute},
		"goes back a minute at most in crash": {0, -30 * year, true, 9*time.Minute - time.Second/2, 10 * time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var wall wallClock
				dir := t.TempDir()
				s := wall.open(t, dir)
				start := s.Now()
				check(t, save(s, pendingWait(1)).Wait())
				pass(10*time.Minute - time.Second)
				wall.step(c.stepWhileRunning)
				pass(time.Second)
				if ran := s.Now() - start; ran != 10*time.Minute {
					t.Errorf("ten minutes of running counted as %v", ran)
				}
				if c.crash {
					dir = dirWith(t, filesIn(t, dir))
				}
				check(t, s.Close())
				pass(time.Hour)
				wall.step(c.stepWhileStopped)
				s = wall.open(t, dir)
				defer s.Close()
				if counted := s.Now() - start; counted < c.least || counted > c.most {
					t.Errorf("counted %v, want %v to %v", counted, c.least, c.most)
				}
			})
		})
	}
}

func TestAWallClockThatKeepsLosingDecadesPassesDeadlinesAndOverflowsNothing(t *testing.T) {
	var wall wallClock
	dir, deadline := t.TempDir(), time.Duration(0)
	for range 10 {
		s := wall.open(t, dir)
		if s.Now() <= deadline {
			t.Fatalf("the clock is at %v, before the deadline %v", s.Now(), deadline)
		}
		w := pendingWait(1)
		deadline = s.Now() + 2*year
		w.Deadline = deadline
		wall.step(-55 * year)
		save(s, w)
		check(t, s.Close())
		wall.step(55 * year)
	}
}
