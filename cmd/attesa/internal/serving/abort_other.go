//go:build !unix

package serving

// abortOnPanic has no signal to use here.
func abortOnPanic() {}
