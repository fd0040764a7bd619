// This file is the drop verb: it has one running hub discard chunks, by id or all of them.

package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/creds"
	"slimhub/internal/program"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "drop", rank: 44, operands: "[ID...]",
		summary: "discard pending chunks from one running hub",
		about: `Discards the chunks with these ids from the one hub that --hub names. They are never
delivered again, and are counted among its losses. Their ids can be sent again.
Exits with 1 if an id was not pending; the others are dropped all the same.

--all discards the whole backlog, after asking. Chunks that arrive after the question stay.`,
		examples: `slimhub drop --hub hub-a 5d41402abc4b2a76b9719d911017c592
slimhub drop --hub hub-a --all`,
		setup: func(flags *pflag.FlagSet) action {
			c := &dropCommand{inquiry: addInquiryFlags(flags, "print as JSON how many chunks were dropped, and the ids that were not pending", creds.Readers...)}
			flags.BoolVar(&c.all, "all", false, "drop every pending chunk")
			flags.BoolVarP(&c.yes, "yes", "y", false, "do not ask before dropping with --all")
			return c.run
		},
	})
}

type dropCommand struct {
	*inquiry
	all, yes bool
}

func (c *dropCommand) run(ctx context.Context, operands []string) error {
	ids, err := parseIDs(operands)
	switch {
	case err != nil:
		return err
	case c.all == (len(ids) > 0):
		return usageErrorf("drop needs either ids or --all")
	case len(c.Hubs) != 1:
		return usageErrorf("drop needs one --hub; `slimhub pending` shows which hub holds a chunk")
	}
	return c.withHubs(ctx, func(s survey) error {
		s.absences = nil // the hub has answered, so the endpoints that did not are of no account
		return s.askEach(func(h fleet.Hub) error { return c.drop(ctx, h, ids) })
	})
}

// parseIDs leaves out repeats, which the hub would report as no longer pending.
func parseIDs(operands []string) (ids []wire.ID, _ error) {
	seen := map[wire.ID]bool{}
	for _, text := range operands {
		id, err := wire.ParseID([]byte(strings.TrimSpace(text)))
		if err != nil {
			return nil, usageErrorf("%.64q is not an id, which is 32 hex digits; nothing was dropped", text)
		}
		if !seen[id] {
			seen[id], ids = true, append(ids, id)
		}
	}
	return ids, nil
}

func (c *dropCommand) drop(ctx context.Context, h fleet.Hub, ids []wire.ID) error {
	if err := h.CheckDrop(); err != nil {
		return err
	}
	var result wire.Dropped
	var err error
	switch {
	case !c.all:
		result, err = h.Drop(ctx, ids)
	case h.PendingChunks == 0: // so there is nothing to ask about
	case c.yes || agrees(ctx, fmt.Sprintf("Drop for good all that is pending on %s: %s, %s?",
		h.HubID, chunkCount(h.PendingChunks), program.Size(h.PendingBytes))):
		result, err = h.DropAll(ctx)
	default:
		err = errors.New("nothing was dropped; answer y, or give --yes")
	}
	if err != nil && result.Dropped == 0 {
		return err
	}
	return errors.Join(err, c.show(h, result))
}

func (c *dropCommand) show(h fleet.Hub, result wire.Dropped) error {
	var errs []error
	for _, id := range result.Unknown {
		errs = append(errs, fmt.Errorf("%s is not pending: it was confirmed or lost, or never came to this hub", settings.Printable(id)))
	}
	if !c.json {
		return errors.Join(append(errs, printOut(fmt.Sprintf("%s: dropped %s\n", h.HubID, chunkCount(int64(result.Dropped)))))...)
	}
	result.Unknown = append([]string{}, result.Unknown...) // [] and not null
	return errors.Join(append(errs, printJSON(struct {
		HubID string `json:"hub_id"`
		wire.Dropped
	}{h.HubID, result}))...)
}

func chunkCount(count int64) string {
	if count == 1 {
		return "1 chunk"
	}
	return fmt.Sprint(count, " chunks")
}

// agrees asks on standard error, and takes anything but a yes on standard input for a no.
func agrees(ctx context.Context, question string) bool {
	program.PrintErr(question + " [y/N] ")
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(os.Stdin).ReadSlice('\n') // of bounded length, unlike ReadString's
		answers <- strings.ToLower(strings.TrimSpace(string(line)))
	}()
	select {
	case answer := <-answers:
		if !program.IsTerminal(os.Stdin) {
			program.PrintErr("\n") // which a terminal would have echoed
		}
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		program.PrintErr("\n")
		return false
	}
}
