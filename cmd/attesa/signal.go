package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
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
