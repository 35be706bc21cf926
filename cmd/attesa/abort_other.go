//go:build !unix

package main

// abortOnPanic has no signal to use here.
func abortOnPanic() {}
