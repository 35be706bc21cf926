package terminal

import (
	"context"
	"time"

	"github.com/attesa-mqtt/attesa/cmd/attesa/internal/exit"
)

// unlessCancelled abandons work if ctx ends first. Standard input and output
// cannot be interrupted, and the process is about to exit.
func unlessCancelled(ctx context.Context, work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-ctx.Done():
		return exit.ErrCancelled
	}
}

// lastWriteGrace is how long a signal lets a write go on. One that is not stuck
// must count as done, or a session's next run would repeat it.
const lastWriteGrace = 500 * time.Millisecond

// WriteUnlessCancelled is [unlessCancelled] for a write.
func WriteUnlessCancelled(ctx context.Context, write func() error) error {
	patient, giveUp := context.WithCancel(context.WithoutCancel(ctx))
	defer giveUp()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(lastWriteGrace, giveUp) })()
	return unlessCancelled(patient, write)
}

// ReadUnlessCancelled is [unlessCancelled] for a read.
func ReadUnlessCancelled(ctx context.Context, read func() ([]byte, error)) ([]byte, error) {
	var text []byte
	if err := unlessCancelled(ctx, func() (err error) { text, err = read(); return err }); err != nil {
		return nil, err
	}
	return text, nil
}
