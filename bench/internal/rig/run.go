// What the benchmark programs have in common: flags, a scratch folder, and cleaning up.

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

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"slimhub/internal/zen"
)

// Run is one run of a benchmark program.
type Run struct {
	*Results
	Program, Dir, Out string
	Rounds            int
	Duration          time.Duration
	Scratch           string // under Dir, and removed at the end
}

// Main adds the common flags to the caller's, calls measure, cleans up, also after Ctrl-C, and exits.
func Main(duration time.Duration, measure func(context.Context, *Run) error) {
	run := &Run{Results: NewResults()}
	pflag.StringVar(&run.Program, "slimhub", "bin/static/"+runtime.GOARCH+"/slimhub", "the built program")
	pflag.StringVar(&run.Dir, "dir", ".run/bench", "folder, on the disk to measure, for the servers' data")
	pflag.StringVar(&run.Out, "out", ".run/bench", "folder for the results")
	pflag.IntVar(&run.Rounds, "rounds", 3, "rounds, of which the median is reported")
	pflag.DurationVar(&run.Duration, "duration", duration, "how long each load lasts")
	pflag.Parse()
	if err := run.measure(measure); err != nil {
		fmt.Fprintf(os.Stderr, "%s: %v\n", os.Args[0], err)
		os.Exit(1)
	}
}

func (r *Run) measure(measure func(context.Context, *Run) error) (err error) {
	if pflag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: see --help", pflag.Arg(0))
	}
	if r.Rounds < 1 || r.Duration <= 0 {
		return errors.New("--rounds and --duration must be above 0")
	}
	zen.TuneProcess()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE) // `| head` must not end the run before it cleans up
	if r.Scratch, err = Scratch(r.Dir); err != nil {
		return err
	}
	return errors.Join(measure(ctx, r), Discard(r.Scratch))
}

// Heading says how the figures were taken.
func (r *Run) Heading() string {
	return fmt.Sprintf("%s, load average %.1f at the start.\nInterleaved rounds: %d, of %v each. Figures are medians (and ranges). MB is 10⁶ bytes.\n\n",
		r.Machine, r.LoadAverage, r.Rounds, r.Duration)
}

// CheckNames says which of a flag's values is not among those known.
func CheckNames(flag string, chosen, known []string) error {
	for _, name := range chosen {
		if !slices.Contains(known, name) {
			return fmt.Errorf("--%s: %q is not one of %s", flag, name, strings.Join(known, ", "))
		}
	}
	return nil
}

// Size is a flag's value in bytes, written like 10GiB.
type Size int64

func (s *Size) Set(text string) error {
	bytes, err := units.RAMInBytes(text)
	if err == nil && bytes <= 0 {
		err = errors.New("must be above 0")
	}
	*s = Size(bytes)
	return err
}

func (s Size) String() string { return units.BytesSize(float64(s)) }
func (s Size) Type() string   { return "size" }
