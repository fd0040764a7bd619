// Package program is what slimhub, slimcollect and slimrelay do alike as processes: they stop at a signal,
// crash in a way that a supervisor restarts, write a log that cannot stop them, and show progress and help.
//
// It imports nothing of slimhub, and only code under cmd imports it. Its locks are ProgressLine.mu and then Log.mu.
package program

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"syscall"
	"time"
)

// The exit statuses that the programs share.
const (
	ExitDone   = 0
	ExitFailed = 1
	// ExitUsage means a wrong command line or wrong settings, which starting again does not mend.
	ExitUsage = 2
)

// Stderr is where a program writes its log and its messages.
var Stderr = NewLog(stderr{})

// stderr looks os.Stderr up at each write, because [Main] replaces it.
type stderr struct{}

func (stderr) Write(text []byte) (int, error) { return os.Stderr.Write(text) }

// exitFlushTime is how long the last lines may delay an exit.
const exitFlushTime = time.Second

// Main is the body of a main function. It calls run with a context that ends at SIGINT, SIGTERM
// or SIGHUP, and exits with the status that run returns. A second signal exits at once, with 1.
func Main(run func(context.Context) int) {
	// By default a Go program that crashes exits with 2. To our unit that means wrong settings,
	// after which it stays down. This makes a crash end in SIGABRT.
	debug.SetTraceback("crash")
	if err := prepareForCrash(); err != nil {
		_, _ = fmt.Fprintln(Stderr, "warning: a crash could leave a core dump:", err)
	}
	status := run(untilSignal())
	Stderr.Flush(exitFlushTime)
	os.Exit(status)
}

func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // nohup ignores it
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		first := <-signals
		cancel(fmt.Errorf("stopped by a signal (%v)", first))
		<-signals
		os.Exit(ExitFailed)
	}()
	return ctx
}
