// The report: the medians as tables, and the targets as ratios within this run.

package main

import (
	"fmt"
	"math"
	"slices"
	"strings"

	"slimhub/bench/internal/rig"
)

// column is a measure and its heading.
type column struct{ measure, heading string }

var ingestColumns = []column{{"ingest-1k", "1 KiB"}, {"ingest-8k", "8 KiB"}, {"ingest-64k", "64 KiB"}}

func report(run *rig.Run) string {
	return run.Heading() +
		table(run.Results, "Ingest, MB/s", slices.Concat(ingestColumns, []column{
			{"senders-16", "8 KiB, 16 senders"}, {"senders-128", "8 KiB, 128 senders"},
		}), "In flight, over all senders: 1024 at 1 KiB, 512 at 8 KiB, 64 at 64 KiB. No ring reaches `Warning`. Over Zenoh every sender hears every ACK, so their cost grows with the number of senders.") +
		table(run.Results, "Delivery, MB/s", []column{
			{"consumer-8k", "Live consumer, 8 KiB"}, {"consumer-64k", "Live consumer, 64 KiB"},
			{"replay-8k", "Cold replay, 8 KiB"}, {"replay-64k", "Cold replay, 64 KiB"},
		}, fmt.Sprintf("A live consumer is timed from the first send to the last delivery. A replay reads %v after a restart, with the files out of the page cache.", rig.Size(backlogBytes))) +
		table(run.Results, "Ingest while evicting, 8 KiB", []column{{"evicting", "MB/s"}, {"evicting" + lapsCompleted, "Laps timed"}},
			fmt.Sprintf("A store of %v, full at the start. A hub that evicts is at `Warning`, so slimhub's usual sender paces itself: that row shows the pacing, and the row that ignores `Warning` shows the hub.", rig.Size(smallRing))) +
		table(run.Results, "One 8 KiB chunk in flight, ms", []column{{latency, "p50"}, {latency + p99, "p99"}}, "") +
		strings.TrimPrefix(targets(run.Results).String(), "\n")
}

// table leaves out the rows and columns that were not measured.
func table(results *rig.Results, title string, columns []column, note string) string {
	columns = slices.DeleteFunc(columns, func(c column) bool { return results.Samples[c.measure] == nil })
	if len(columns) == 0 {
		return ""
	}
	rows := [][]string{{title}}
	for _, c := range columns {
		rows[0] = append(rows[0], c.heading)
	}
	for _, p := range peers {
		var cells []string
		for _, c := range columns {
			cells = append(cells, results.Cell(c.measure, p.name))
		}
		if strings.Join(cells, "") != "" {
			rows = append(rows, append([]string{p.title}, cells...))
		}
	}
	return strings.TrimSpace(rig.Table(rows)+"\n"+note) + "\n\n"
}

func targets(results *rig.Results) rig.Targets {
	var t rig.Targets
	against := func(other, title string, goals ...float64) {
		for i, c := range ingestColumns {
			ratio := results.Median(c.measure, slimhub) / results.Median(c.measure, other)
			t.AtLeast(fmt.Sprintf("Ingest at %s against %s", c.heading, title), ratio, goals[i], "×")
		}
	}
	none := math.NaN()
	against(jsSync, "JetStream syncing always", 15, 10, 2.5)
	against(jsDefault, "JetStream's default", 1, 1, none)
	against(ceiling, "the ceiling", none, 0.75, 0.75)
	for _, c := range ingestColumns {
		t.AtLeast("Ingest at "+c.heading, results.Median(c.measure, slimhub), 100, " MB/s")
	}
	for _, c := range []column{
		{"consumer-8k", "With a live consumer at 8 KiB"}, {"consumer-64k", "With a live consumer at 64 KiB"},
		{"replay-8k", "Cold replay at 8 KiB"}, {"replay-64k", "Cold replay at 64 KiB"},
	} {
		t.AtLeast(c.heading, results.Median(c.measure, slimhub), 100, " MB/s")
	}
	floorMs := results.Median(latency, ceiling) + results.Median(latency, bareSync)
	t.AtMost("One chunk in flight, p50, against the ceiling's plus a bare write and sync", results.Median(latency, slimhub)/floorMs, 1.25, "×")

	against(jsSyncBatch, "JetStream syncing always, in batches", none, none, none)
	against(jsDefaultBatch, "JetStream's default, in batches", none, none, none)
	against(ceilingZen, "the ceiling on slimhub's Zenoh path", none, none, none)
	return t
}
