package store_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

var damages = flag.Int("damages", 16, "how often to damage a store")

func salvage(t testing.TB, dir string) (*store.Store, store.Contents) {
	t.Helper()
	disk.Under(t, dir)
	s, contents, err := store.Open(dir, store.Options{SetAside: true, ResultTTL: time.Hour})
	check(t, err)
	return s, contents
}

func lostIn(t testing.TB, q *store.Queue) (indexes []uint64) {
	for _, item := range itemsIn(t, q) {
		if item.Lost {
			indexes = append(indexes, item.Index)
		}
	}
	return indexes
}

// spoil flips a bit in the first place where a file has text.
func spoil(t testing.TB, dir, name, text string) {
	t.Helper()
	content := []byte(filesIn(t, dir)[name])
	at := bytes.Index(content, []byte(text))
	if at < 0 {
		t.Fatalf("%s does not have %q", name, text)
	}
	content[at] ^= 1
	check(t, os.WriteFile(filepath.Join(dir, name), content, 0o600))
}

func removeOutlines(t testing.TB, dir string) {
	paths, err := filepath.Glob(filepath.Join(dir, "attesa.outline.*"))
	check(t, err)
	for _, path := range paths {
		check(t, os.Remove(path))
	}
}

// large is too long for an outline to repeat.
func large(text string) string { return text + strings.Repeat(".", 2000) }

func matched(w *wire.DurableWait, reason string) *wire.DurableWait {
	w.Outcome = &wire.Reply{ID: w.ID, Status: wire.Matched, Reason: reason}
	return w
}

func summaryOf(c store.Contents) string {
	var parts []string
	for _, m := range c.Retained {
		parts = append(parts, fmt.Sprintf("%s=%s", m.Topic, bytes.TrimRight(m.Payload, ".")))
		if m.MaybeStale {
			parts[len(parts)-1] += "?"
		}
	}
	for _, w := range c.Waits {
		parts = append(parts, w.ID)
		if w.Outcome != nil {
			parts[len(parts)-1] += ":" + string(w.Outcome.Status)
		}
	}
	return strings.Join(append(parts, slices.Sorted(maps.Keys(c.Records))...), " ")
}

func TestARetainedReadingIsWrittenOnlyOnce(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, always)
	reading := strings.Repeat("reading ", 25)
	retain(s, "meter", reading)
	check(t, s.Close())
	copies := 0
	for _, content := range filesIn(t, d.Dir) {
		copies += strings.Count(content, reading)
	}
	if copies != 1 {
		t.Errorf("data_dir has it %d times", copies)
	}
}

func TestALostRecordDoesNotBringBackWhatItEndedOrReplaced(t *testing.T) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, always)
	remembering := pendingWait(3)
	remembering.Memory = []byte(large("MEMORY"))
	for _, w := range []*wire.DurableWait{pendingWait(1), pendingWait(2), remembering} {
		check(t, save(s, w).Wait())
	}
	retain(s, "valve", large("STALE"))
	put(s, "will", "")
	retain(s, "valve", large("SHUT"))
	retain(s, "lamp", "SMALL")
	check(t, save(s, matched(pendingWait(1), large("OUTCOME"))).Wait())
	put(s, "GONE", "")
	apply(s, func(b *store.Batch) { b.Delete("GONE") })
	check(t, s.Close())

	const rest = "job-1:matched job-2 job-3 will"
	for _, c := range []struct {
		hit     string
		outline bool
		want    string
		cost    wire.Damage
	}{
		{"STALE", true, "lamp=SMALL valve=SHUT " + rest, wire.Damage{}},
		{"SMALL", true, "lamp=SMALL valve=SHUT " + rest, wire.Damage{}},
		{"SHUT", true, "lamp=SMALL " + rest, wire.Damage{Retained: 1}},
		{"OUTCOME", true, "lamp=SMALL valve=SHUT job-1:interrupted job-2 job-3 will", wire.Damage{Waits: 1}},
		{
			"MEMORY", true, "lamp=SMALL valve=SHUT job-1:matched job-2 job-3:interrupted will",
			wire.Damage{Waits: 1, Records: 1},
		},
		{
			"SHUT", false, "lamp=SMALL valve=STALE? job-1:matched job-2:interrupted job-3:interrupted",
			wire.Damage{Waits: 2, Records: 1, Unknown: true},
		},
	} {
		dir := d.Copy(t)
		spoil(t, dir, segment(1), c.hit)
		if !c.outline {
			removeOutlines(t, dir)
		}
		want := c.want
		c.cost.Files = 1
		s, contents := salvage(t, dir)
		rewound, ever := s.Rewound()
		if got := summaryOf(contents); got != want || *s.Damage() != c.cost || contents.Gap == c.outline || !ever {
			t.Errorf("without %s it has %q and reports %#v; want %q", c.hit, got, *s.Damage(), want)
		}
		check(t, s.Close())

		s, contents = open(t, dir, always)
		at, _ := s.Rewound()
		if got := summaryOf(contents); got != want || s.Damage() != nil || contents.Gap || at != rewound {
			t.Errorf("without %s, the second start has %q and reports %v", c.hit, got, s.Damage())
		}
		check(t, s.Close())
	}
}

func TestAPayloadThatLooksLikeALogIsNotReadAsOne(t *testing.T) {
	other := disk.New(t)
	s, _ := open(t, other.Dir, always)
	retain(s, "valve", "open")
	check(t, s.Close())

	d := disk.New(t)
	s, _ = open(t, d.Dir, always)
	retain(s, "files/backup", filesIn(t, other.Dir)[segment(1)])
	check(t, s.Close())
	content := []byte(filesIn(t, d.Dir)[segment(1)])
	at := bytes.Index(content, []byte("files/backup"))
	clear(content[at-12 : at]) // its length too
	check(t, os.WriteFile(filepath.Join(d.Dir, segment(1)), content, 0o600))
	removeOutlines(t, d.Dir)
	s, contents := salvage(t, d.Dir)
	defer s.Close()
	if got := summaryOf(contents); got != "" {
		t.Errorf("got %q", got)
	}
}

func TestDamageWhileRunningStopsNeitherReadersNorCompaction(t *testing.T) {
	for _, finder := range []string{"reader", "compaction"} {
		for _, outline := range []bool{true, false} {
			t.Run(fmt.Sprint(finder, " outline=", outline), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { damageWhileRunning(t, finder == "reader", outline) })
			})
		}
	}
}

func damageWhileRunning(t *testing.T, readFirst, outline bool) {
	d := disk.New(t)
	s, _ := open(t, d.Dir, always)
	q, shared := s.NewQueue(1), []byte(large("SHARED"))
	for _, m := range []store.Message{{Tail: []byte("a")}, {Shared: shared}, {Tail: []byte("b")}, {Shared: shared}} {
		apply(s, func(b *store.Batch) { b.Append(m, entriesFor(q)) })
	}
	check(t, enqueue(s, "c", q).Wait())
	synctest.Wait()
	spoil(t, d.Dir, segment(1), "SHARED")
	if !outline {
		removeOutlines(t, d.Dir)
	}
	expect := func(q *store.Queue) {
		t.Helper()
		got, lost := messagesIn(t, q), lostIn(t, q)
		if !slices.Equal(got, []string{"a", "", "b", "", "c"}) || !slices.Equal(lost, []uint64{2, 4}) {
			t.Errorf("got %.9q, of which %v are lost", got, lost)
		}
	}
	if readFirst {
		expect(q)
	}
	for range 14 {
		check(t, retain(s, "camera", strings.Repeat("x", 1<<20)).Wait())
	}
	pass(time.Second)
	if _, err := os.Stat(filepath.Join(d.Dir, segment(1))); !errors.Is(err, os.ErrNotExist) {
		t.Errorf("compaction has not passed the damage: %v", err)
	}
	expect(q)
	if got := s.Damage(); got == nil || got.Unknown == outline || outline && got.Messages != 2 || s.Err() != nil {
		t.Errorf("it reports %v and %v", got, s.Err())
	}
	check(t, s.Close())
	s, contents := open(t, d.Dir, always)
	defer s.Close()
	expect(contents.Queues[1])
}

// survivorsOf is modelOf without what is flagged as lost or interrupted.
func survivorsOf(t testing.TB, c store.Contents) model {
	queues := c.Queues
	c.Queues = nil
	c.Waits = slices.DeleteFunc(c.Waits, func(w *wire.DurableWait) bool { return w.Outcome != nil })
	m := modelOf(t, c)
	for id, q := range queues {
		for _, item := range itemsIn(t, q) {
			if !item.Lost {
				m[entryName(id, item.Index)] = checksumOf(item)
			}
		}
	}
	return m
}

func TestRandomDamageLosesOnlyWhatItReportsAndChangesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		chance := seeded(7)
		for done := 0; done < *damages && !t.Failed(); {
			d := disk.New(t)
			s, contents := open(t, d.Dir, always)
			w := newWorkload(t, s, contents, chance)
			for range 1 + chance.IntN(1200) {
				if commit, _ := w.step(); chance.IntN(10) == 0 {
					check(t, commit.Wait())
				}
			}
			pass(time.Second)
			killed := d.Copy(t)
			check(t, s.Close())
			for range 8 {
				dir := dirWith(t, filesIn(t, []string{killed, d.Dir}[done%2]))
				requireOnlyReportedLosses(t, dir, w.now, chance)
				check(t, os.RemoveAll(dir))
				done++
			}
			check(t, errors.Join(os.RemoveAll(killed), os.RemoveAll(d.Dir)))
		}
	})
}

func requireOnlyReportedLosses(t *testing.T, dir string, want model, chance *rand.Rand) {
	hit := disk.Damage(t, dir, chance)
	s, contents := salvage(t, dir)
	defer s.Close()
	got := survivorsOf(t, contents)
	for name, sum := range got {
		if before, was := want[name]; !was || before != sum {
			t.Errorf("after %s, %s is back or changed", hit, name)
		}
	}
	var cost wire.Damage
	if s.Damage() != nil {
		cost = *s.Damage()
	}
	missing, reported := len(want)-len(got), cost.Messages+cost.Retained+cost.Waits
	if cost.Unknown || missing < reported || missing > reported+cost.Records {
		t.Errorf("after %s, %d of %d things are missing, and it reports %#v", hit, missing, len(want), cost)
	}
}
