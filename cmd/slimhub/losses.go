// This file is the losses verb: the chunks that running hubs ACKed, and will not deliver.

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/pflag"

	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/cmd/slimhub/internal/settings"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "losses", rank: 46,
		summary: "show what running hubs have evicted, expired, found damaged or dropped",
		about: `Shows each hub's last 256 losses, oldest first, from before its restarts too.
A line is a run of chunks that were ACKed and will not be delivered. Their times of arrival
tell the senders what to send again, and so does the id of a single chunk, where it is known.`,
		examples: `slimhub losses
slimhub losses --hub hub-a --json`,
		setup: func(flags *pflag.FlagSet) action {
			q := addInquiryFlags(flags, "print a JSON array with an element for each loss")
			return func(ctx context.Context, _ []string) error {
				return q.withHubs(ctx, func(s survey) error { return showLosses(ctx, s, q.json) })
			}
		},
	})
}

type hubLoss struct {
	HubID string `json:"hub_id"`
	wire.Loss
}

func showLosses(ctx context.Context, s survey, asJSON bool) error {
	all := []hubLoss{} // [] in JSON, and not null
	err := s.askEach(func(h fleet.Hub) error {
		losses, err := h.Losses(ctx)
		for _, loss := range losses {
			all = append(all, hubLoss{h.HubID, loss})
		}
		return err
	})
	switch {
	case err != nil && len(all) == 0: // an empty list would say that nothing was lost
		return err
	case asJSON:
		return errors.Join(err, printJSON(all))
	}
	rows := [][]string{strings.Fields("HUB REASON CHUNKS FIRST-SEQ LAST-SEQ FIRST-ARRIVAL LAST-ARRIVAL ID")}
	for _, l := range all {
		rows = append(rows, []string{l.HubID, settings.Printable(l.Reason), fmt.Sprint(l.Count), fmt.Sprint(l.FirstSeq), fmt.Sprint(l.LastSeq),
			arrivalTime(l.FirstArrivalNs), arrivalTime(l.LastArrivalNs), settings.Printable(cmp.Or(l.ID, "-"))})
	}
	return errors.Join(err, printOut(formatTable(rows, 0)))
}
