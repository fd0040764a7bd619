// This file says what a verb is, parses its command line and writes the help.

package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sort"
	"strings"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/program"
)

// verb is one command. Its file registers it in an init function.
type verb struct {
	name     string
	rank     int    // rank orders the verbs in the overview.
	operands string // operands is "" for none, "NAME" for one, "NAME..." for one or more, "[NAME...]" for any number.
	summary  string // summary is the verb's line in the overview.
	about    string
	examples string // examples has one command on each line.
	// setup adds the verb's flags, and returns what to run once they are parsed.
	setup func(*pflag.FlagSet) action
}

type action func(ctx context.Context, operands []string) error

var verbs = map[string]*verb{}

func register(v verb) { verbs[v.name] = &v }

func verbNames() []string {
	names := slices.Collect(maps.Keys(verbs))
	sort.Slice(names, func(a, b int) bool { return verbs[names[a]].rank < verbs[names[b]].rank }) // slices.SortFunc would add 8 KB
	return names
}

func (v *verb) call(ctx context.Context, args []string) error {
	err := v.parseAndRun(ctx, args)
	if usage, ok := errors.AsType[*usageError](err); ok {
		usage.verb = v.name
	}
	return err
}

func (v *verb) parseAndRun(ctx context.Context, args []string) error {
	flags := pflag.NewFlagSet(v.name, pflag.ContinueOnError)
	flags.SortFlags = false
	run := v.setup(flags)
	help := flags.BoolP("help", "h", false, "show this help")
	if v.operands == "" {
		args = settings.JoinSwitches(flags, args)
	}
	if err := flags.Parse(args); err != nil {
		return flagError(flags, err)
	}
	if *help {
		return printOut(v.help(flags))
	}
	if err := v.checkOperands(flags.Args()); err != nil {
		return err
	}
	return run(ctx, flags.Args())
}

func flagError(flags *pflag.FlagSet, err error) error {
	hint := ""
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		var known []string
		flags.VisitAll(func(f *pflag.Flag) { known = append(known, "--"+f.Name) })
		hint = settings.Suggest("--"+unknown.GetSpecifiedName(), known)
	}
	return usageErrorf("%v%s", err, hint)
}

func (v *verb) checkOperands(operands []string) error {
	name, several := strings.CutSuffix(v.operands, "...")
	switch {
	case strings.HasPrefix(name, "["):
		return nil
	case name == "" && len(operands) > 0 && verbs[operands[0]] != nil:
		return usageErrorf("the verb %s goes first, before any flag", operands[0])
	case name == "" && len(operands) > 0:
		return usageErrorf("%s takes only flags, not %q", v.name, operands[0])
	case name != "" && len(operands) == 0:
		return usageErrorf("%s needs a %s", v.name, name)
	case !several && len(operands) > 1:
		return usageErrorf("%s takes one %s, not %d", v.name, name, len(operands))
	}
	return nil
}

func (v *verb) help(flags *pflag.FlagSet) string {
	usage := strings.TrimSpace("slimhub " + v.name + " [flags] " + v.operands)
	return fmt.Sprintf("Usage: %s\n\n%s\n\nExamples:\n  %s\n\nFlags:\n%s", usage, v.about, strings.ReplaceAll(v.examples, "\n", "\n  "), program.FlagHelp(flags))
}

func overview() string {
	var list strings.Builder
	for _, name := range verbNames() {
		fmt.Fprintf(&list, "  %-22s %s\n", name+" "+verbs[name].operands, verbs[name].summary)
	}
	return `slimhub keeps encrypted chunks on disk until a consumer confirms them.

Usage: slimhub [VERB] [flags]

Verbs:
` + list.String() + `
Examples:
  slimhub serve --capacity 64MiB       start a small hub
  slimhub send a.bin b.bin             send two files to it
  slimhub recv inbox --until-drained   take them out again
  slimhub serve --help                 see a verb's flags
  slimhub --version

Exit status: 0 done, 1 failed or damage found, 2 wrong usage or settings, 75 file system full.
`
}
