// This file is the pending verb: it lists a hub's backlog a page at a time, and moves no payload.

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/program"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "pending", rank: 42,
		summary: "list the chunks that running hubs hold, oldest first",
		about: `Lists each hub's pending chunks in the order of their arrival, and changes nothing.
SIZE is in bytes. REPEATS is how often a chunk has been delivered again since the hub
started, so it singles out one that the consumer always fails on.`,
		examples: `slimhub pending
slimhub pending --hub hub-a --after 1041 --limit 500
slimhub pending --limit 0 --json | jq -r '.[] | select(.repeats > 3) | .id'`,
		setup: func(flags *pflag.FlagSet) action {
			c := &pendingCommand{inquiry: addInquiryFlags(flags, "print a JSON array with an element for each chunk")}
			flags.IntVar(&c.limit, "limit", 100, "list at most `N` chunks of each hub; 0 lists all")
			flags.Uint64Var(&c.after, "after", 0, "list only the chunks after this `SEQ`, which needs a single hub")
			return c.run
		},
	})
}

type pendingCommand struct {
	*inquiry
	limit int
	after uint64

	hubColumns int
	listed     int
}

func (c *pendingCommand) run(ctx context.Context, _ []string) error {
	if c.limit < 0 {
		return usageErrorf("--limit cannot be negative")
	}
	return c.withHubs(ctx, func(s survey) error {
		if c.after > 0 && len(s.hubs) > 1 {
			return usageErrorf("each hub counts its own seq, so --after needs one --hub")
		}
		c.hubColumns = len("HUB")
		for _, h := range s.hubs {
			c.hubColumns = max(c.hubColumns, len(h.HubID))
		}
		err := s.askEach(func(h fleet.Hub) error { return c.list(ctx, h) })
		return errors.Join(err, c.finish(err == nil))
	})
}

func (c *pendingCommand) list(ctx context.Context, h fleet.Hub) error {
	var last uint64
	more, err := h.Pending(ctx, c.after, c.limit, func(page []wire.PendingChunk) error {
		var text strings.Builder
		for _, chunk := range page {
			text.WriteString(c.format(h.HubID, chunk))
			c.listed++
			last = chunk.Seq
		}
		return printOut(text.String())
	})
	if more && c.limit > 0 {
		program.PrintErr(fmt.Sprintf("slimhub: %s has more; see --hub %[1]s --after %d, or --limit 0\n", h.HubID, last))
	}
	return err
}

// format spells one chunk, after whatever must come before it. The columns have fixed widths, and the
// array is written as it grows, so that a listing of any length needs no more memory than a page.
func (c *pendingCommand) format(hub string, chunk wire.PendingChunk) string {
	if c.json {
		element, _ := json.Marshal(struct { // cannot fail on strings and integers
			HubID string `json:"hub_id"`
			wire.PendingChunk
		}{hub, chunk})
		if c.listed == 0 {
			return "[\n  " + string(element)
		}
		return ",\n  " + string(element)
	}
	row := c.row(hub, settings.Printable(chunk.ID), chunk.Size, chunk.Seq, arrivalTime(chunk.ArrivalNs), chunk.Repeats)
	if c.listed == 0 {
		return c.header() + row
	}
	return row
}

func (c *pendingCommand) header() string {
	return c.row("HUB", "ID", "SIZE", "SEQ", "ARRIVAL", "REPEATS")
}

func (c *pendingCommand) row(cells ...any) string {
	return fmt.Sprintf("%-*v  %-32v  %8v  %10v  %-20v  %7v\n", append([]any{c.hubColumns}, cells...)...)
}

// finish prints an empty list only if every hub answered, so that a failure cannot pass for an empty backlog.
func (c *pendingCommand) finish(allAnswered bool) error {
	switch {
	case c.listed > 0 && c.json:
		return printOut("\n]\n")
	case c.listed > 0 || !allAnswered:
		return nil
	case c.json:
		return printOut("[]\n")
	}
	return printOut(c.header())
}
