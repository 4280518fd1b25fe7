package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// catchHangUp gives a context that ends when the terminal closes or the output loses its reader. After the call, neither
// kills the process, so that the command can save what it has paid for. A command that only prints never calls it.
func (a *app) catchHangUp() context.Context {
	// SIGPIPE is caught and dropped, since tools would inherit an ignored signal. Sockets raise SIGPIPE too, so
	// a lost reader is detected by the failed write instead.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	// Under nohup, a hang-up stays ignored.
	if !signal.Ignored(syscall.SIGHUP) {
		hangUps := make(chan os.Signal, 1)
		signal.Notify(hangUps, syscall.SIGHUP)
		go func() {
			<-hangUps
			a.disconnect()
		}()
	}
	return a.connected
}

// onInterrupt ends the context at Ctrl-C or SIGTERM, and calls onSecond at a second one. A hang-up or a lost
// reader also ends the context, but does not count as a signal, since one action of the user often causes several.
func (a *app) onInterrupt(onSecond func()) (_ context.Context, release func()) {
	ctx, cancel := context.WithCancel(a.catchHangUp())
	signals := make(chan os.Signal, 1)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	go func() {
		if _, signalled := <-signals; !signalled {
			return
		}
		// Wrappers such as timeout signal a process and then its group, so two signals close together count as one.
		select {
		case <-signals:
		case <-time.After(25 * time.Millisecond):
		}
		cancel()
		if _, signalled := <-signals; signalled {
			onSecond()
		}
	}()
	return ctx, func() {
		signal.Stop(signals)
		close(signals)
		cancel()
	}
}
