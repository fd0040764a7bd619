// This file is the give-up verb: it finds the blocks of a stopped hub that cannot be read, says what
// they cost, and on request overwrites them.

package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"slimhub/hub"
	"slimhub/segment"
)

func init() {
	register(verb{
		name: "give-up", rank: 62, operands: "DATA_DIR",
		summary: "give up the blocks of a stopped hub that its disk cannot read",
		about: `Reads every block of the ring, and lists those that fail and the chunks that they cost. It changes
nothing, and exits with 1 if there are any. With --yes it overwrites them with zeros, and records
those chunks as lost. That cannot be undone: first rule out a loose cable or a passing fault.`,
		examples: `slimhub give-up /var/lib/slimhub
slimhub give-up --yes /var/lib/slimhub`,
		setup: func(flags *pflag.FlagSet) action {
			yes := flags.Bool("yes", false, "overwrite the blocks, and not only list them")
			return func(ctx context.Context, operands []string) error { return giveUp(ctx, operands[0], *yes) }
		},
	})
}

func giveUp(ctx context.Context, dir string, write bool) error {
	var unreadable []segment.Fault
	var after hub.Report
	err := onFolder(ctx, dir, "files read", func(o hub.CheckOptions) (err error) {
		unreadable, after, err = hub.GiveUp(o, write)
		return err
	})
	if ctx.Err() != nil { // the work may still be running
		return context.Cause(ctx)
	}
	text, lost := costOf(unreadable, after)
	switch {
	case err != nil: // blocks may have been overwritten by now, so their cost is still shown
	case len(unreadable) == 0:
		text = "every block can be read. Nothing was changed.\n"
	case write:
		text += fmt.Sprintf("given up. Chunks lost: %d.\n", lost)
	default:
		text += fmt.Sprintf("nothing was changed. Chunks that --yes would lose: %d.\n", lost)
		err = shownError{errors.New("unreadable blocks found")}
	}
	return errors.Join(err, printOut(text))
}

func costOf(unreadable []segment.Fault, after hub.Report) (_ string, lost uint64) {
	var text strings.Builder
	for _, f := range unreadable {
		fmt.Fprintf(&text, "UNREADABLE %s, offset %d: %s\n", f.File, f.Offset, f.Problem)
	}
	v := verdictOf(after)
	for _, f := range v.Faults {
		text.WriteString(f.line())
	}
	for _, s := range after.Segments {
		if s.Open && !after.Clean && slices.ContainsFunc(unreadable, func(f segment.Fault) bool { return f.File == s.File }) {
			fmt.Fprintf(&text, "The hub crashed while writing %s. Chunks ACKed in its last half second may be lost too, and cannot be counted.\n", s.File)
		}
	}
	return text.String(), v.DamagedChunks
}
