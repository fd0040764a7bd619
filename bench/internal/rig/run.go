// What the benchmark programs have in common: flags, a scratch folder, stopping and cleaning up.

package rig

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/pflag"

	"slimhub/internal/zen"
)

type failure struct{ error }

// Must stops the benchmark if err is not nil. What was deferred runs, up to the nearest [Try].
func Must(err error) {
	if err != nil {
		panic(failure{err})
	}
}

// Get is [Must] for a call that also returns a value.
func Get[T any](value T, err error) T {
	Must(err)
	return value
}

// Try runs work, and returns the error with which [Must] stopped it.
func Try(work func()) (err error) {
	defer func() {
		switch stopped := recover().(type) {
		case nil:
		case failure:
			err = stopped.error
		default:
			panic(stopped)
		}
	}()
	work()
	return nil
}

// Run is one run of a benchmark program.
type Run struct {
	Results
	// Program is the single file to measure, and Out is the folder for the report.
	Program, Out string
	Rounds       int
	Duration     time.Duration
	// Scratch is a folder on the disk to measure. It is removed at the end.
	Scratch string

	machine string
}

// Main adds the common flags to the caller's, calls measure, cleans up, also after Ctrl-C, and exits.
func Main(duration time.Duration, measure func(context.Context, *Run)) {
	run := &Run{machine: describeMachine()}
	dir := pflag.String("dir", ".run/bench", "folder, on the disk to measure, for the servers' data")
	pflag.StringVar(&run.Program, "slimhub", "bin/static/"+runtime.GOARCH+"/slimhub", "the built program")
	pflag.StringVar(&run.Out, "out", ".run/bench", "folder for the results")
	pflag.IntVar(&run.Rounds, "rounds", 3, "rounds, of which the median is reported")
	pflag.DurationVar(&run.Duration, "duration", duration, "how long each load lasts")
	pflag.Parse()
	zen.TuneProcess()
	ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // `| head` must not end the run before it cleans up

	err := Try(func() {
		if pflag.NArg() > 0 || run.Rounds < 1 || run.Duration <= 0 {
			Must(errors.New("it takes only flags, and --rounds and --duration must be above 0: see --help"))
		}
		run.Scratch = Scratch(*dir)
		defer Discard(run.Scratch)
		measure(ctx, run)
	})
	if err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
}

// CheckNames stops at a flag's value that is not among those known.
func CheckNames(flag string, chosen, known []string) {
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			Must(fmt.Errorf("--%s: %q is not one of %s", flag, name, strings.Join(known, ", ")))
		}
	}
}
