package peek

import "golang.org/x/sys/unix"

// countInput asks how many bytes a socket holds.
const countInput = unix.SIOCINQ
