// Package workflow has no code. Its test runs commands, locks and queues on the real
// binary, while processes are killed and paused and their links are cut.
package workflow
