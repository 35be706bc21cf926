//go:build !unix

package terminal

import "io"

// WhenReaderLeaves cannot tell here; a closed pipe shows at the next write.
func WhenReaderLeaves(io.Writer, func()) (stop func()) { return func() {} }

// InBackground cannot tell here.
func InBackground(io.Writer) bool { return false }
