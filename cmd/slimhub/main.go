// Command slimhub runs a hub, talks to running ones, and examines stopped ones. Each verb has a file.
// This one picks the verb, and turns errors into an exit status.
//
// It may import all of slimhub but the engines below internal/zen and the test rigs.
// Its one lock is sendCommand.mu, which comes before those of internal/program.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"

	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/hub"
	"slimhub/internal/program"
	"slimhub/internal/zen"
)

// version is set by the linker.
var version = "dev"

// exitFileSystemFull is EX_TEMPFAIL of sysexits.h.
const exitFileSystemFull = 75

func main() {
	program.Main(func(ctx context.Context) int { return exitStatus(dispatch(ctx, os.Args[1:])) })
}

func dispatch(ctx context.Context, args []string) error {
	first := ""
	if len(args) > 0 {
		first = args[0]
	}
	switch {
	case first == "--version" || first == "-V" || first == "version":
		return printVersion()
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

// printVersion keeps standard output to the two words that scripts read.
func printVersion() error {
	err := printOut("slimhub " + version + "\n")
	_, _ = fmt.Fprintln(program.Stderr, "engine:", zen.Engine)
	return err
}

// usageError is a wrong command line.
type usageError struct {
	problem string
	verb    string // verb is the one whose help the message points to.
}

func (e *usageError) Error() string { return e.problem }

func usageErrorf(format string, args ...any) error {
	return &usageError{problem: fmt.Sprintf(format, args...)}
}

// shownError has been logged or printed already, and only gives the exit status.
type shownError struct{ error }

func (e shownError) Unwrap() error { return e.error }

// exitStatus tells the user about err, and returns the status that goes with it.
func exitStatus(err error) int {
	if err == nil {
		return program.ExitDone
	}
	if _, shown := errors.AsType[shownError](err); !shown {
		for line := range strings.SplitSeq(err.Error(), "\n") {
			_, _ = fmt.Fprintln(program.Stderr, "slimhub:", line)
		}
	}
	if usage, ok := errors.AsType[*usageError](err); ok {
		_, _ = fmt.Fprintf(program.Stderr, "See `%s --help`.\n", strings.TrimSpace("slimhub "+usage.verb))
		return program.ExitUsage
	}
	_, badSettings := errors.AsType[settings.Mistakes](err)
	_, badOption := errors.AsType[*hub.OptionError](err)
	switch {
	case errors.Is(err, hub.ErrFileSystemFull):
		return exitFileSystemFull
	case badSettings || badOption:
		return program.ExitUsage
	}
	return program.ExitFailed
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
