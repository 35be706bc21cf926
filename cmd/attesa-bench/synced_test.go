//go:build linux

package main

import (
	"context"
	"strings"
	"testing"
	"time"
)

// careless is a lock whose fence never rises, and a queue that has one job for ever.
type careless struct{ job value }

func (careless) lock() (int64, error)    { return 1, nil }
func (careless) unlock() error           { return nil }
func (c careless) take() ([]byte, error) { return c.job[:], nil }
func (careless) finish() error           { return nil }

func idleTrial(t *testing.T) *trial {
	idle := &trial{size: tinySize}
	idle.ctx, idle.fail = context.WithCancelCause(t.Context())
	return idle
}

func TestAFenceThatDoesNotRiseFailsTheTrial(t *testing.T) {
	_, err := idleTrial(t).contend([]contender{careless{}}, time.Minute)
	if err == nil || !strings.Contains(err.Error(), "did not rise") {
		t.Errorf("got %v", err)
	}
}

func TestAJobThatComesTwiceFailsTheTrial(t *testing.T) {
	trial := idleTrial(t)
	jobs := trial.newJobs()
	_, err := trial.work([]worker{careless{jobs[0]}}, jobs, func() error { return nil })
	if err == nil || !strings.Contains(err.Error(), "came twice") {
		t.Errorf("got %v", err)
	}
}
