package headroom

import (
	"runtime"
	"runtime/debug"
	"testing"

	"github.com/attesa-mqtt/attesa/internal/test/testbed"
)

func TestHeadroomWidensOnlyWhereItSavesTime(t *testing.T) {
	for name, c := range map[string]struct {
		cycle
		want float64
	}{
		"quiet and small": {cycle{live: 1 * mib, allocated: 4 * mib, collecting: 0.001, elapsed: 60}, 4 * mib},
		"busy and small":  {cycle{live: 1 * mib, allocated: 4 * mib, collecting: 0.003, elapsed: 0.01}, 24 * mib},
		"quiet and large": {cycle{live: 400 * mib, allocated: 100 * mib, collecting: 1, elapsed: 120}, 100 * mib},
		"busy and large":  {cycle{live: 400 * mib, allocated: 100 * mib, collecting: 1, elapsed: 1}, 800 * mib},
		"growing": {
			cycle{live: 400 * mib, growth: 50 * mib, allocated: 100 * mib, collecting: 1, elapsed: 1}, 100 * mib,
		},
	} {
		if got := c.headroom(); got != c.want {
			t.Errorf("%s: %v MiB, want %v", name, got/mib, c.want/mib)
		}
	}
}

func TestManageFollowsTheHeap(t *testing.T) {
	t.Setenv("GOGC", "")
	defer debug.SetGCPercent(debug.SetGCPercent(100))
	Manage(t.Context())
	var live [][]byte
	testbed.Eventually(t, "a growing heap has a quarter of headroom", func() bool {
		live = append(live[:min(len(live), 20)], make([]byte, 8*mib))
		runtime.GC()
		percent := debug.SetGCPercent(100)
		return percent <= 25
	})
}
