// Command slimhub runs a hub, and talks to running ones. This file picks the
// verb, and turns signals into a context and errors into an exit status.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/hub"
)

// version is set by the linker.
var version = "dev"

const (
	exitDone           = 0
	exitFailed         = 1
	exitUsage          = 2
	exitFileSystemFull = 75
)

func main() {
	os.Exit(report(dispatch(untilSignal(), os.Args[1:])))
}

func dispatch(ctx context.Context, args []string) error {
	first := ""
	if len(args) > 0 {
		first = args[0]
	}
	switch {
	case first == "--version" || first == "-V" || first == "version":
		return printOut("slimhub " + version + "\n")
	case first == "help" && len(args) > 1:
		return dispatch(ctx, []string{args[1], "--help"})
	case first == "help" || first == "--help" || first == "-h":
		return printOut(overview())
	case len(args) == 0 || strings.HasPrefix(first, "-"):
		return verbs["serve"].call(ctx, args)
	case verbs[first] == nil:
		return usageErrorf("unknown verb %q%s", first, settings.Suggest(first, verbNames()))
	}
	return verbs[first].call(ctx, args[1:])
}

// untilSignal returns a context that ends at the first signal. The second ends
// the process at once, which costs no ACKed chunk: it is a crash like any other.
func untilSignal() context.Context {
	ctx, cancel := context.WithCancelCause(context.Background())
	signals := make(chan os.Signal, 2)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	if !signal.Ignored(syscall.SIGHUP) { // as under nohup
		signal.Notify(signals, syscall.SIGHUP)
	}
	go func() {
		cancel(fmt.Errorf("stopped by a signal (%v)", <-signals))
		<-signals
		os.Exit(exitFailed) // with no message, since a blocked log may be what holds the process
	}()
	return ctx
}

// usageError is a wrong command line.
type usageError struct {
	problem string
	verb    string // whose help to point to
}

func (e *usageError) Error() string { return e.problem }

func usageErrorf(format string, args ...any) error {
	return &usageError{problem: fmt.Sprintf(format, args...)}
}

// shownError has been logged or printed already, and only gives the exit status.
type shownError struct{ error }

func (e shownError) Unwrap() error { return e.error }

// report tells the user about err, and returns the exit status.
func report(err error) int {
	if err == nil {
		return exitDone
	}
	if _, shown := errors.AsType[shownError](err); !shown {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			fmt.Fprintln(os.Stderr, "slimhub:", line)
		}
	}
	if usage, ok := errors.AsType[*usageError](err); ok {
		fmt.Fprintf(os.Stderr, "See `%s --help`.\n", strings.TrimSpace("slimhub "+usage.verb))
		return exitUsage
	}
	_, badSettings := errors.AsType[settings.Mistakes](err)
	_, badOption := errors.AsType[*hub.OptionError](err)
	switch {
	case errors.Is(err, hub.ErrFileSystemFull):
		return exitFileSystemFull
	case badSettings || badOption:
		return exitUsage
	}
	return exitFailed
}

func printOut(text string) error {
	_, err := os.Stdout.WriteString(text)
	return err
}

func printJSON(value any) error {
	out := json.NewEncoder(os.Stdout)
	out.SetIndent("", "  ")
	return out.Encode(value)
}
