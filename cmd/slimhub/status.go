// This file is the status verb: it surveys the hubs, once or again and again, and sets the exit status.
// What is said about each hub is in survey.go and statustable.go.

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/internal/program"
)

func init() {
	register(verb{
		name: "status", rank: 20,
		summary: "show every hub in reach, and why the others do not answer",
		about: `Shows a line for each hub, and the reason for each endpoint or --hub that does not answer.
Exits with 1 if no hub answers. With --check it also does so if any does not answer, is
Critical, Draining or Stalled, has an uplink down or an expired certificate, or shares its id.

FILL     the share of the ring in use
OLDEST   the oldest pending chunk's age in the hub's running time, which --ttl counts,
         and in brackets its real age, if that differs
LOST     chunks evicted, expired, damaged or dropped since the hub started
LINKS    open connections; UPLINKS are those that the hub dials, as up/all
CERT     the time until its certificate expires`,
		examples: `slimhub status
slimhub status --watch --connect tcp/hub-a:7447 --connect tcp/hub-b:7447
slimhub status --check --connect tcp/router:7447 --hub hub-a,hub-b
slimhub status --json | jq '.[].pending_chunks'`,
		setup: func(flags *pflag.FlagSet) action {
			c := &statusCommand{inquiry: addInquiryFlags(flags, "print a JSON array with every figure of each hub; with --watch, one array a line")}
			flags.BoolVar(&c.check, "check", false, "exit with 1 on any problem; with --json, also list the problems and what did not answer")
			flags.BoolVarP(&c.watch, "watch", "w", false, "keep asking, and also show how many chunks are stored and confirmed each second")
			flags.DurationVar(&c.interval, "interval", time.Second, "wait this `TIME` between the rounds of --watch")
			return c.run
		},
	})
}

const clearScreen = "\x1b[H\x1b[2J"

type statusCommand struct {
	*inquiry
	check, watch bool
	interval     time.Duration
}

func (c *statusCommand) run(ctx context.Context, _ []string) error {
	switch {
	case c.interval <= 0:
		return usageErrorf("--interval must be more than 0")
	case c.check && c.watch:
		return usageErrorf("--check gives an exit status and --watch never ends; choose one")
	}
	hubs, err := c.open()
	if err != nil {
		return err
	}
	defer hubs.Close()
	if c.watch {
		return c.keepWatching(ctx, hubs)
	}
	s := takeSurvey(ctx, hubs)
	switch {
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case c.check:
		return c.showCheck(s)
	case len(s.hubs) == 0:
		return s.absenceError()
	case c.json:
		s.warnOfAbsences()
		return printJSON(s.statuses())
	}
	return printOut(s.table())
}

func (c *statusCommand) showCheck(s survey) error {
	findings := s.findings()
	var failed []string
	for _, v := range findings {
		if len(v.Problems) > 0 {
			failed = append(failed, v.name())
		}
	}
	var failure error
	if len(failed) > 0 {
		failure = fmt.Errorf("the check failed for %s", strings.Join(slices.Compact(failed), ", "))
	}
	if c.json {
		return errors.Join(printJSON(findings), failure)
	}
	return errors.Join(printOut(s.table()), failure)
}

func (c *statusCommand) keepWatching(ctx context.Context, hubs *fleet.Fleet) error {
	var earlier survey
	for rounds := time.Tick(c.interval); ; {
		s := takeSurvey(ctx, hubs)
		if ctx.Err() != nil {
			return nil
		}
		if err := c.showRound(s, earlier); err != nil {
			return err
		}
		earlier = s
		select {
		case <-ctx.Done():
			return nil
		case <-rounds:
		}
	}
}

func (c *statusCommand) showRound(s, earlier survey) error {
	if c.json {
		s.warnOfAbsences()
		return json.NewEncoder(os.Stdout).Encode(s.statuses())
	}
	heading := s.takenAt.Format(time.DateTime)
	if len(s.hubs) == 0 {
		heading += "  no hub answered"
	}
	text := heading + "\n" + s.watchTable(earlier) + "\n"
	if program.IsTerminal(os.Stdout) {
		text = clearScreen + text
	}
	return printOut(text)
}
