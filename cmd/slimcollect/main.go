// Slimcollect mirrors the records of NHSP nodes into one SQLite file.
//
// This package reads the command line and sets the exit status; internal/collect does the work.
// It also imports internal/program, and has no state of its own.
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimcollect/internal/collect"
	"slimhub/internal/program"
)

// version is set by the linker.
var version = "dev"

// A verb declares its flags, and returns what to do once they are parsed.
type verb struct {
	help    string
	declare func(flags *pflag.FlagSet, stdout, stderr io.Writer) func(context.Context) error
}

var verbs = map[string]verb{"rebuild": rebuildVerb, "status": statusVerb}

func main() {
	program.Main(func(ctx context.Context) int { return run(ctx, os.Args[1:], os.Stdout, program.Stderr) })
}

func run(ctx context.Context, args []string, stdout, stderr io.Writer) int {
	name, chosen := "slimcollect", collectVerb
	if len(args) > 0 {
		if v, ok := verbs[args[0]]; ok {
			name, chosen, args = name+" "+args[0], v, args[1:]
		}
	}
	flags := pflag.NewFlagSet(name, pflag.ContinueOnError)
	flags.SortFlags = false
	flags.SetOutput(io.Discard)
	do := chosen.declare(flags, stdout, stderr)
	help := flags.BoolP("help", "h", false, "show this help")
	showVersion := flags.Bool("version", false, "show the version")

	err := flags.Parse(args)
	switch {
	case err != nil:
		err = fmt.Errorf("%w: %w", collect.ErrSettings, err)
	case *help:
		_, err = fmt.Fprintf(stdout, "%s\nFlags:\n%s", chosen.help, program.FlagHelp(flags))
	case *showVersion:
		_, err = fmt.Fprintln(stdout, "slimcollect", version)
	case flags.NArg() > 0:
		err = fmt.Errorf("%w: %q is not a flag; the verbs, rebuild and status, come first", collect.ErrSettings, flags.Arg(0))
	default:
		err = do(ctx)
	}
	if err == nil {
		return program.ExitDone
	}
	_, _ = fmt.Fprintf(stderr, "%s: %v\n", name, err)
	if errors.Is(err, collect.ErrSettings) {
		_, _ = fmt.Fprintf(stderr, "See %s --help.\n", name)
		return program.ExitUsage
	}
	return program.ExitFailed
}
