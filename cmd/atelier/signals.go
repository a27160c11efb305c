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
func endedBy(received os.Signal) exitCode { return exitCode(128 + signalNumber(received)) }

// catchInterrupts delivers Ctrl+C and SIGTERM, which then no longer end this process.
func catchInterrupts() chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	return signals
}

// forwardSignals passes the caught signals on to a session, and from here on SIGHUP and SIGQUIT too.
// These four have the same numbers on every system.
func forwardSignals(ctx context.Context, client control.Client, session string, signals chan os.Signal) {
	signal.Notify(signals, syscall.SIGHUP, syscall.SIGQUIT)
	go func() {
		for received := range signals {
			request := control.SignalRequest{Session: session, Signal: signalNumber(received)}
			_, _ = control.Signal.Call(ctx, client, request) // the session may have just ended
		}
	}()
}

func signalNumber(received os.Signal) int {
	number, _ := received.(syscall.Signal)
	return int(number)
}
