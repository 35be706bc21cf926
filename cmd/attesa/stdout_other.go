//go:build !unix

package main

import "io"

// whenReaderLeaves cannot tell here; a closed pipe shows at the next write.
func whenReaderLeaves(io.Writer, func()) (stop func()) { return func() {} }

func inBackground(io.Writer) bool { return false }
