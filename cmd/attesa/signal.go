package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// signalContext ends on Ctrl-C or SIGTERM. A second signal has its usual
// effect, so a slow shutdown can be cut short.
func signalContext() (context.Context, context.CancelFunc) {
	// With a handler, a write to a closed pipe fails instead of killing the
	// process. Ignoring the signal would be inherited by COMMAND.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop)
	return ctx, stop
}

// unlessCancelled abandons work if ctx ends first. Standard input and output
// cannot be interrupted, and the process is about to exit.
func unlessCancelled(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return errCancelled
	}
}

// lastWriteGrace is how long a signal lets a write go on. One that is not stuck
// must count as done, or a session's next run would repeat it.
const lastWriteGrace = 500 * time.Millisecond

// writeUnlessCancelled is [unlessCancelled] for a write.
func writeUnlessCancelled(ctx context.Context, write func() error) error {
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWriteGrace, giveUp) })()
	return unlessCancelled(patient, write)
}

// readUnlessCancelled is [unlessCancelled] for a read.
func readUnlessCancelled(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var text []byte
	if err := unlessCancelled(ctx, func() (err error) { text, err = read(); return err }); err != nil {
		return nil, err
	}
	return text, nil
}
