//go:build !linux

package peek

// countInput is FIONREAD, on the BSDs, macOS and Windows alike.
const countInput = 0x4004667f
