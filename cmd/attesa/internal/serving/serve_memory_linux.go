package serving

import (
	"golang.org/x/sys/unix"

	"github.com/attesa-mqtt/attesa/internal/limits"
)

// machineMemory returns 0 if it is not known.
func machineMemory() limits.Bytes {
	var info unix.Sysinfo_t
	_ = unix.Sysinfo(&info) // a failure leaves it zero
	return limits.Bytes(info.Totalram) * limits.Bytes(info.Unit)
}
