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
		}), "In flight, over all senders: 1024 at 1 KiB, 512 at 8 KiB, 64 at 64 KiB. No ring reaches `Warning`.") +
		table(run.Results, "Delivery, MB/s", []column{
			{"consumer-8k", "Live consumer, 8 KiB"}, {"consumer-64k", "Live consumer, 64 KiB"},
			{"replay-8k", "Cold replay, 8 KiB"}, {"replay-64k", "Cold replay, 64 KiB"},
		}, fmt.Sprintf("A live consumer is timed from the first send to the last delivery. A replay reads %v after a restart, with the files out of the page cache.", rig.Size(backlogBytes))) +
		table(run.Results, "Ingest while evicting, 8 KiB", []column{{"evicting", "MB/s"}, {"evicting" + lapsCompleted, "Laps timed"}},
			fmt.Sprintf("A store of %v, full at the start. A hub that evicts is at `Warning`, so slimhub's usual sender paces itself: that row shows the pacing, and the row that ignores `Warning` shows the hub.", rig.Size(smallRing))) +
		table(run.Results, "One 8 KiB chunk in flight, ms", []column{{latency, "p50"}, {latency + p99, "p99"}}, "") +
		table(run.Results, "Peak anonymous memory, MB", memoryColumns(), "") +
		fleetTables(run.Results) +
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

func memoryColumns() (columns []column) {
	for _, name := range []string{"ingest-1k", "ingest-8k", "ingest-64k", "senders-128", "consumer-8k", "consumer-64k"} {
		columns = append(columns, column{name + memory, name})
	}
	return columns
}

func fleetTables(results *rig.Results) (tables string) {
	for _, size := range *fleetSizes {
		name := fleetName(size)
		tables += table(results, fmt.Sprintf("%d senders, 1 KiB each every %v", size, *fleetInterval), []column{
			{name, "ACK p50, ms"}, {name + p99, "p99, ms"}, {name + fleetRate, "Chunks/s"}, {name + fleetRepeats, "Repeats"},
			{name + memory, "Peak `VmRSS`, MB"}, {name + fleetRecovery, fmt.Sprintf("p50 once only %d send, ms", calmFleet)},
			{name + fleetRestart, "All ACKed after SIGKILL, s"},
		}, "")
	}
	return tables
}

func targets(results *rig.Results) rig.Targets {
	var t rig.Targets
	against := func(title, measure, subject string, goal float64) {
		// JetStream counts with the faster of its two ways, or the one that was measured.
		var speeds []float64
		for _, way := range []string{jsDefault, jsDefaultBatch} {
			if speed := results.Median(measure, way); !math.IsNaN(speed) {
				speeds = append(speeds, speed)
			}
		}
		t.AtLeast(title, results.Median(measure, subject)/rig.Quantile(speeds, 1), goal, "×")
	}
	against("Ingest at 1 KiB", "ingest-1k", slimhub, 2)
	against("Ingest at 8 KiB", "ingest-8k", slimhub, 1.25)
	against("Ingest at 64 KiB", "ingest-64k", slimhub, 1)
	against("128 senders", "senders-128", slimhub, 1)
	against("With a live consumer, 8 KiB", "consumer-8k", slimhub, 1.5)
	against("the same, with a shared consumer", "consumer-8k", slimhubShared, 1.5)
	against("Cold replay, 8 KiB", "replay-8k", slimhub, 1.25)
	against("the same, with a shared consumer", "replay-8k", slimhubShared, 1.25)
	against("Full edition, ingest at 1 KiB", "ingest-1k", slimhubFull, 1)
	against("Full edition, ingest at 8 KiB", "ingest-8k", slimhubFull, 1)
	against("Full edition, 128 senders", "senders-128", slimhubFull, 0.5)
	t.AtMost("One chunk in flight, p50, against JetStream syncing always", results.Median(latency, slimhub)/results.Median(latency, jsSync), 1, "×")

	// A peak is judged by its worst round.
	var peaks []float64
	for _, c := range memoryColumns() {
		peaks = slices.Concat(peaks, results.Samples[c.measure][slimhub], results.Samples[c.measure][slimhubShared])
	}
	worst := func(measure string) float64 { return rig.Quantile(results.Samples[measure][slimhub], 1) }
	t.AtMost("Highest anonymous memory at full speed", rig.Quantile(peaks, 1), 30, " MB")
	large := fleetName(2000)
	t.AtMost("2,000 senders: median ACK", results.Median(large, slimhub), 20, " ms")
	t.AtMost("2,000 senders: most repeats", worst(large+fleetRepeats), 0, "")
	t.AtMost("2,000 senders: highest `VmRSS`", worst(large+memory), 64, " MB")
	t.AtMost("2,000 senders: longest until all are ACKed after a restart", worst(large+fleetRestart), 10, " s")
	t.AtMost("1,200 senders: highest `VmRSS`", worst(fleetName(1200)+memory), 48, " MB")
	return t
}
