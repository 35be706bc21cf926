package route

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/limits"
	"github.com/attesa-mqtt/attesa/waiter/class"
)

func manyRetained(l *limits.Limits) *Retained {
	r := new(Retained)
	for i := range 4 * replayStride {
		set(r, message(fmt.Sprintf("tele/%d/%d", i%4, i), "first"), l)
	}
	return r
}

func beginLookup(r *Retained, filters ...class.Filter) (lookup *Lookup) {
	r.Snapshot(filters, func(_ []*Message, later *Lookup) { lookup = later })
	return lookup
}

func TestALookupFindsTheMessagesOfItsMomentWhateverIsStoredLater(t *testing.T) {
	l, chance := new(limits.Default()), rand.New(rand.NewPCG(1, 2))
	r := manyRetained(l)
	wanted := map[*Lookup][]*Message{}
	for range 8 {
		lookup := beginLookup(r, filter("tele/2/#"), filter("+/1/+"), filter("tele/1/#"))
		wanted[lookup] = slices.Concat(replay(r, "tele/1/#"), replay(r, "tele/2/#"))
		for range 300 {
			i := chance.IntN(5 * replayStride)
			set(r, message(fmt.Sprintf("tele/%d/%d", i%4, i), []string{"", "later"}[chance.IntN(2)]), l)
		}
	}
	for lookup, want := range wanted {
		if got, err := lookup.Find(); err != nil || !slices.Equal(got, want) {
			t.Errorf("found %d messages and %v, want the %d of its moment", len(got), err, len(want))
		}
	}
	r.Snapshot([]class.Filter{filter("#")}, func(_ []*Message, later *Lookup) { later.Decline() })
	if len(r.journal.open) > 0 {
		t.Error("changes are still noted")
	}
}

func TestALookupFailsRatherThanKeepMoreThanTheLimit(t *testing.T) {
	l := &limits.Limits{MaxRetained: 10_000, MaxRetainedBytes: 64 * limits.KiB}
	r := manyRetained(l)
	early := beginLookup(r, filter("#"))
	for range 1000 {
		set(r, message("tele/0/0", "again"), l)
	}
	late := beginLookup(r, filter("#"))
	if _, err := early.Find(); !errors.Is(err, ErrOvertaken) {
		t.Errorf("the early lookup gave %v", err)
	}
	if found, err := late.Find(); err != nil || len(found) != 4*replayStride {
		t.Errorf("the late lookup gave %d messages and %v", len(found), err)
	}
}
