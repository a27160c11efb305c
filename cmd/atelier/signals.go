package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"

	"atelier/sessions/control"
)

// untilInterrupted returns a context that ends at Ctrl+C or SIGTERM, so that a command can clean up.
func untilInterrupted(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM)
}

// untilInterruptedOrHungUp also ends when the terminal closes.
func untilInterruptedOrHungUp(ctx context.Context) (context.Context, context.CancelFunc) {
	return signal.NotifyContext(ctx, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
}

// endedBy is the exit code that a shell reports for a program which a signal ended.
func endedBy(number syscall.Signal) exitCode { return exitCode(128 + int(number)) }

// forwardSignals passes on the signals that ask a program to end. They have the same numbers everywhere.
func forwardSignals(ctx context.Context, client control.Client, session string) {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM)
	for received := range signals {
		number, _ := received.(syscall.Signal)
		request := control.SignalRequest{Session: session, Signal: int(number)}
		_, _ = control.Signal.Call(ctx, client, request) // the session may have just ended
	}
}
