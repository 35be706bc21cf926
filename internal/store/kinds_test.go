package store_test

import (
	"maps"
	"slices"
	"testing"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

type lease struct {
	Slot int `json:"slot"`
}

const (
	leases = store.Kind[lease](store.HoldSpace)
	fences = store.Kind[uint64](store.LapseSpace)
)

func TestKindsAndJobQueuesAreKeptApartAndSyncedOnRequest(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, time.Hour)
	defer s.Close()
	enqueue(s, "for a session", s.NewQueue(1))
	enqueue(s, "a job", s.NewJobQueue(1))
	b := store.Batch{Sync: true}
	leases.Put(&b, "press", lease{Slot: 2})
	leases.Put(&b, "oven", lease{})
	leases.Delete(&b, "oven")
	fences.Put(&b, "press", 7)
	check(t, s.Apply(&b).Wait())

	for seed := range 5 {
		after, c := open(t, d.CutPower(t, seeded(seed)), always)
		held, err := leases.Load(&c)
		check(t, err)
		last, err := fences.Load(&c)
		check(t, err)
		if !maps.Equal(held, map[string]lease{"press": {2}}) || last["press"] != 7 || len(c.Records) > 0 {
			t.Errorf("got %v, %v and %q", held, last, c.Records)
		}
		got := slices.Concat(messagesIn(t, c.Queues[1]), messagesIn(t, c.JobQueues[1]))
		if !slices.Equal(got, []string{"for a session", "a job"}) || len(c.Queues) != 1 {
			t.Errorf("got %q in %d queues of sessions", got, len(c.Queues))
		}
		check(t, after.Close())
	}
}
