//go:build !linux

package serving

import "github.com/attesa-mqtt/attesa/internal/limits"

// machineMemory returns 0, which says that it is not known.
func machineMemory() limits.Bytes { return 0 }
