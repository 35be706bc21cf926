package store_test

import (
	"bytes"
	"fmt"
	"slices"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/attesa-mqtt/attesa/internal/store"
	"github.com/attesa-mqtt/attesa/internal/test/testbed/disk"
	"github.com/attesa-mqtt/attesa/internal/wire"
)

func saveMemory(s *store.Store, memory []byte) *store.Commit {
	w := pendingWait(1)
	w.Memory = slices.Clip(memory)
	return save(s, w)
}

func expectMemory(t *testing.T, dir string, want []byte) {
	t.Helper()
	if waits := contentsOf(t, dir).Waits; len(waits) != 1 || !bytes.Equal(waits[0].Memory, want) {
		t.Errorf("%d waits are stored, and not one with its memory of %d bytes", len(waits), len(want))
	}
}

func TestASaveCostsTheSameHoweverMuchAWaitRemembers(t *testing.T) {
	const classesALife, eachAtMost = 1000, 2000 // a piece, and a small record with its copy in the outline
	d := disk.New(t)
	var memory []byte
	for life := range 3 {
		s, _ := open(t, d.Dir, periodically)
		before, _ := d.Counts()
		for n := range classesALife {
			memory = fmt.Appendf(memory, "tele/plug-%d-%04d/SENSOR", life, n)
			check(t, saveMemory(s, memory).Wait())
		}
		check(t, s.Close())
		if after, _ := d.Counts(); after-before > classesALife*eachAtMost {
			t.Errorf("life %d wrote %d bytes for each class", life, (after-before)/classesALife)
		}
		expectMemory(t, d.Dir, memory)
	}
}

func TestANewWaitInheritsNoMemoryFromOneOfTheSameKey(t *testing.T) {
	for name, together := range map[string]bool{"one by one": false, "in one batch": true} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := disk.New(t)
				s, _ := open(t, d.Dir, periodically)
				check(t, saveMemory(s, bytes.Repeat([]byte("old"), 1000)).Wait())
				if together {
					failCalls(d, syscall.EIO, disk.Write)
				}
				_ = saveMemory(s, bytes.Repeat([]byte("old"), 2000)).Wait()
				_ = forget(s, pendingWait(1)).Wait()
				want := bytes.Repeat([]byte("new"), 500)
				_ = saveMemory(s, want).Wait()
				d.SetHook(nil)
				pass(time.Second)
				check(t, s.Close())
				expectMemory(t, d.Dir, want)
			})
		})
	}
}

func TestAFullDiskRecoversOnceAWaitThatRemembersMuchEnds(t *testing.T) {
	for name, end := range map[string]func(*store.Store, *wire.DurableWait) *store.Commit{
		"forgotten": forget, "saved without it": save,
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				d := disk.New(t)
				d.SetCapacity(6 << 20)
				s, _ := open(t, d.Dir, periodically)
				check(t, saveMemory(s, bytes.Repeat([]byte("abcd"), 250_000)).Wait())
				fillUp(t, s, s.NewQueue(1))
				pass(5 * time.Second)
				end(s, pendingWait(1))
				pass(time.Minute)
				check(t, s.Err())
				check(t, s.Close())
			})
		})
	}
}
