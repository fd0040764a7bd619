// Slimfleet makes a fleet's credentials, runs the router that its members dial, and shows how its nodes are.
// It holds all that knows about nodes, so that a hub need not. docs/guides/fleet.md is its manual.
//
// This package reads the command line, and leaves the work to those in internal:
//
//	folder   the fleet's files, and the list of members
//	router   who is let in, and what each role may do
//	watch    what is known of each node
//	web      the page and the metrics
//
// It never imports the hub, and has no state that goroutines share.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"slimhub/internal/program"
)

// version is set by the linker.
var version = "dev"

type verb struct {
	name, operands, summary string
	// about goes on from the summary, in the verb's own help.
	about string
	// setup adds the verb's flags, and returns what to run once they are parsed.
	setup func(*pflag.FlagSet) action
}

type action func(ctx context.Context, dir string, names []string) error

var verbs = []verb{
	{"init", "DIR", "make a new fleet's folder", `Keep the folder safe: whoever has it can join as anyone, and open every chunk.`, setupInit},
	{"add", "DIR NAME...", "issue a file for each new machine", `It writes DIR/NAME.creds, and lists the name in DIR/router.
An edge runs a hub, a consumer drains every hub, and a monitor only looks.`, setupAdd},
	{"revoke", "DIR NAME...", "shut machines out", `A running router closes their links within 5 s of getting the list.`, setupRevoke},
	{"list", "DIR", "show the members", `DIR is the fleet's folder or the router's.`, setupList},
	{"serve", "DIR/router", "run the router", `It applies each change to the list of members by itself, and runs until SIGINT or SIGTERM.`, setupServe},
	{"zenohd", "DIR/router", "print the members and roles as a configuration for zenohd",
		`Run it on the router's machine. Print it again, and restart zenohd, after each change.`, setupZenohd},
}

// A usageError is a wrong command line.
type usageError struct{ error }

func usageErrorf(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

func main() {
	program.Main(func(ctx context.Context) int {
		err := dispatch(ctx, os.Args[1:])
		if err == nil {
			return program.ExitDone
		}
		program.PrintErr("slimfleet: " + err.Error() + "\n")
		if errors.As(err, new(usageError)) {
			program.PrintErr("See `slimfleet --help`.\n")
			return program.ExitUsage
		}
		return program.ExitFailed
	})
}

func dispatch(ctx context.Context, args []string) error {
	switch {
	case len(args) == 0:
		return usageErrorf("give a verb")
	case args[0] == "--version" || args[0] == "-V" || args[0] == "version":
		return printOut("slimfleet %s\n", version)
	case args[0] == "help" && len(args) > 1:
		return dispatch(ctx, []string{args[1], "--help"})
	case args[0] == "help" || args[0] == "--help" || args[0] == "-h":
		return printOverview()
	}
	at := slices.IndexFunc(verbs, func(v verb) bool { return v.name == args[0] })
	if at < 0 {
		return usageErrorf("unknown verb %q", args[0])
	}
	return verbs[at].call(ctx, args[1:])
}

func (v verb) call(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet(v.name, pflag.ContinueOnError)
	flags.SortFlags = false
	run := v.setup(flags)
	help := flags.BoolP("help", "h", false, "show this help")
	if err := flags.Parse(args); err != nil {
		return usageError{err}
	}
	if *help {
		return printOut("Usage: slimfleet %s %s [flags]\n\nUse it to %s.\n%s\n\nFlags:\n%s", v.name, v.operands, v.summary, v.about, program.FlagHelp(flags))
	}
	if takesNames := strings.HasSuffix(v.operands, "..."); flags.Arg(0) == "" || takesNames != (flags.NArg() > 1) {
		return usageErrorf("%s takes %s", v.name, v.operands)
	}
	return run(ctx, flags.Arg(0), flags.Args()[1:])
}

func printOverview() error {
	var list strings.Builder
	for _, v := range verbs {
		fmt.Fprintf(&list, "  %-20s %s\n", v.name+" "+v.operands, v.summary)
	}
	return printOut(`slimfleet joins slimhub nodes into a fleet, with one file for each machine.

Usage: slimfleet VERB [flags]

Verbs:
%s
Examples:
  slimfleet init fleet --router router.example:7447
  slimfleet add fleet edge-1 edge-2 --role edge
  slimfleet add fleet office --role consumer
  slimfleet serve fleet/router --http 9448
  slimfleet add --help

Exit status: 0 done, 1 failed, 2 wrong usage.
`, list.String())
}

func printOut(format string, args ...any) error {
	_, err := fmt.Printf(format, args...)
	return err
}
