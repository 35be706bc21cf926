package serving

import (
	"log/slog"
	"math"
	"os"
	"runtime/debug"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

const (
	// outsideTheHeap is what the program's code takes, which Go does not count.
	outsideTheHeap = 24 * limits.MiB
	// smallMachine is less than the default limits can come to.
	smallMachine = 1 * limits.GiB
)

// applyMemoryLimit has Go collect in time to stay within limits.memory, unless GOMEMLIMIT is set.
func applyMemoryLimit(memory limits.Bytes) {
	switch {
	case os.Getenv("GOMEMLIMIT") != "":
	case memory == 0:
		debug.SetMemoryLimit(math.MaxInt64)
	default:
		debug.SetMemoryLimit(int64(max(memory-outsideTheHeap, memory/2)))
	}
}

func suggestMemoryLimit(log *slog.Logger, memory limits.Bytes) {
	if machine := machineMemory(); memory == 0 && machine > 0 && machine <= smallMachine {
		log.Warn("the default limits can take more memory than this machine has; "+
			"set limits.memory, and they shrink to fit",
			"machine", machine/limits.MiB*limits.MiB, "try", max(machine/4/limits.MiB, 64)*limits.MiB)
	}
}
