// This file is the status verb: a table or JSON of every hub in reach, once or again and again.

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/docker/go-units"
	"github.com/spf13/pflag"

	"slimhub/client"
	"slimhub/cmd/slimhub/internal/settings"
)

func init() {
	register(verb{
		name: "status", rank: 20,
		summary: "show every hub in reach",
		about: `Shows a line for each hub that answers, and exits with 1 if none does.
FILL is the share of the ring in use. OLDEST is the age of the oldest pending chunk.
LOST counts the chunks evicted, expired or found damaged since the hub started.`,
		examples: `slimhub status
slimhub status --watch --connect tcp/hub-a:7447 --connect tcp/hub-b:7447
slimhub status --json | jq '.[].pending_chunks'`,
		setup: func(flags *pflag.FlagSet) action {
			c := &statusCommand{connection: addConnectionFlags(flags)}
			flags.BoolVar(&c.json, "json", false, "print an array with every figure; with --watch, one array a line")
			flags.BoolVarP(&c.watch, "watch", "w", false, "keep asking, and add the chunks stored and confirmed each second")
			flags.DurationVar(&c.interval, "interval", time.Second, "`TIME` between rounds of --watch")
			return c.run
		},
	})
}

type statusCommand struct {
	*connection
	json, watch bool
	interval    time.Duration
}

func (c *statusCommand) run(ctx context.Context, _ []string) error {
	if c.interval <= 0 {
		return usageErrorf("--interval must be more than 0")
	}
	if err := c.check(); err != nil {
		return err
	}
	if c.watch {
		return c.keepWatching(ctx)
	}
	hubs, err := c.findHubs(ctx)
	if err != nil {
		return err
	}
	if c.json {
		return printJSON(hubs)
	}
	return printOut(hubTable(hubs, nil, false))
}

func (c *statusCommand) keepWatching(ctx context.Context) error {
	var earlier []client.HubStatus
	for rounds := time.Tick(c.interval); ; {
		hubs, err := c.findHubs(ctx)
		if ctx.Err() != nil {
			return nil
		}
		if err != nil && !errors.Is(err, client.ErrNoHub) {
			return err
		}
		if err := c.showRound(hubs, earlier, err); err != nil {
			return err
		}
		earlier = hubs
		select {
		case <-ctx.Done():
			return nil
		case <-rounds:
		}
	}
}

func (c *statusCommand) showRound(hubs, earlier []client.HubStatus, noHub error) error {
	if c.json {
		return json.NewEncoder(os.Stdout).Encode(append([]client.HubStatus{}, hubs...)) // [] and not null
	}
	text := hubTable(hubs, earlier, true)
	if noHub != nil {
		text = noHub.Error() + "\n"
	}
	text = time.Now().Format(time.DateTime) + "\n" + text + "\n"
	if isTerminal(os.Stdout) {
		text = clearScreen + text
	}
	return printOut(text)
}

func hubTable(hubs, earlier []client.HubStatus, withRates bool) string {
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	header := "HUB\tLEVEL\tFILL\tCAPACITY\tPENDING\tSIZE\tOLDEST\tCONSUMER\tLOST\tUPTIME"
	if withRates {
		header += "\tIN/s\tOUT/s"
	}
	rows := []string{header}
	for _, h := range hubs {
		oldest, consumer := "-", "no"
		if h.PendingChunks > 0 {
			oldest = age(h.OldestPendingAgeS)
		}
		if h.ConsumerMatched {
			consumer = "yes"
		}
		row := fmt.Sprintf("%s\t%s\t%d%%\t%s\t%d\t%s\t%s\t%s\t%d\t%s",
			settings.Printable(h.HubID), settings.Printable(string(h.Level)), h.UsagePct, units.BytesSize(float64(h.CapacityBytes)),
			h.PendingChunks, units.BytesSize(float64(h.PendingBytes)), oldest, consumer,
			h.EvictedTotal+h.ExpiredTotal+h.CorruptTotal, age(h.UptimeS))
		if withRates {
			row += "\t" + rates(h, earlier)
		}
		rows = append(rows, row)
	}
	_, _ = fmt.Fprintln(table, strings.Join(rows, "\n")) // a strings.Builder cannot fail
	_ = table.Flush()
	return text.String()
}

// rates are by the hub's own clock. A hub that is new, or has restarted, has none yet.
func rates(now client.HubStatus, earlier []client.HubStatus) string {
	for _, then := range earlier {
		seconds := now.UptimeS - then.UptimeS
		if then.RingID == now.RingID && seconds > 0 && now.StoredTotal >= then.StoredTotal && now.ConfirmedTotal >= then.ConfirmedTotal {
			return fmt.Sprintf("%.0f\t%.0f", float64(now.StoredTotal-then.StoredTotal)/seconds, float64(now.ConfirmedTotal-then.ConfirmedTotal)/seconds)
		}
	}
	return "-\t-"
}

// age gives the two largest units.
func age(seconds float64) string {
	const minute, hour, day = 60, 60 * 60, 24 * 60 * 60
	switch s := int64(seconds); {
	case s >= day:
		return fmt.Sprintf("%dd%dh", s/day, s%day/hour)
	case s >= hour:
		return fmt.Sprintf("%dh%dm", s/hour, s%hour/minute)
	case s >= minute:
		return fmt.Sprintf("%dm%ds", s/minute, s%minute)
	default:
		return fmt.Sprintf("%ds", s)
	}
}
