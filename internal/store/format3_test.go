package store_test

import (
	"errors"
	"slices"
	"sync"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
)

// testdata/format3 is what a kill left of a store that had been salvaged twice, once
// without its outline. Every later version must open it, so never write it again.
func TestADirectoryOfFormat3StillOpensAndItsOutlineStillMendsIt(t *testing.T) {
	for _, damaged := range []bool{false, true} {
		dir := dirWith(t, filesIn(t, "testdata/format3"))
		if damaged {
			spoil(t, dir, segment(1), "REPEATED")
		}
		s, c, err := store.Open(dir, store.Options{SetAside: damaged})
		check(t, err)
		if got := summaryOf(c); got != "lamp=REPEATED valve=open? job-1:interrupted job-2:matched" || c.Gap {
			t.Fatalf("got %q, and a gap: %t", got, c.Gap)
		}
		held, err := leases.Load(&c)
		check(t, err)
		if _, rewound := s.Rewound(); held["press"].Slot != 2 || !rewound || c.Waits[0].Read || !c.Waits[1].Read {
			t.Errorf("got the holds %v and the waits %+v; rewound is %t", held, c.Waits, rewound)
		}
		got := slices.Concat(messagesIn(t, c.JobQueues[3]), messagesIn(t, c.Queues[3]))
		lost := lostIn(t, c.JobQueues[3])
		if !slices.Equal(got, []string{"first", "", "third", "for a session"}) || !slices.Equal(lost, []uint64{2}) {
			t.Errorf("got %q, of which %v are lost", got, lost)
		}
		check(t, s.Close())
	}
}

const format2Fixture = "../test/survival/testdata/format2"

func TestFormat2MigratesWholeWhereverItIsCutOff(t *testing.T) {
	dir := dirWith(t, filesIn(t, format2Fixture))
	d, chance := disk.Under(t, dir), seeded(1)
	var cuts []string
	var cutting sync.Mutex
	d.SetHook(func(disk.Call) error {
		cutting.Lock()
		defer cutting.Unlock()
		cuts = append(cuts, d.CutPower(t, chance))
		return nil
	})
	whole := contentsOf(t, dir)
	if len(whole.Waits) != 2 || len(whole.Records) == 0 {
		t.Fatalf("it has %q", summaryOf(whole))
	}
	for i, cut := range cuts {
		disk.Under(t, cut)
		if got := summaryOf(contentsOf(t, cut)); got != summaryOf(whole) {
			t.Errorf("after cut %d it has %q", i, got)
		}
	}
	if before := filesIn(t, format2Fixture); filesIn(t, dir)[marker] == before[marker] {
		t.Error("a release that knows only format 2 would open it")
	}
}

func TestADamagedStoreOfFormat2IsSalvagedToo(t *testing.T) {
	dir := dirWith(t, filesIn(t, format2Fixture))
	spoil(t, dir, segment(1), "unacknowledged")
	if _, _, err := store.Open(dir, store.Options{}); !errors.Is(err, store.ErrDamaged) {
		t.Errorf("got %v", err)
	}
	s, c := salvage(t, dir)
	defer s.Close()
	if !c.Gap || len(c.Waits) != 2 || len(c.Retained) == 0 || len(c.Queues) == 0 {
		t.Errorf("it has %q and %d queues", summaryOf(c), len(c.Queues))
	}
}
