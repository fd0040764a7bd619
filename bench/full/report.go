// The report: every figure, and the targets.

package main

import (
	"fmt"

	"slimhub/bench/internal/rig"
)

func report(run *rig.Run, size, baseSize rig.Size) string {
	rows := [][]string{{fmt.Sprintf("A full %v ring of 4 KiB chunks, with a full acknowledged set", size), "Measured"}}
	row := func(title, measure, subject string) {
		if cell := run.Cell(measure, subject); cell != "" {
			rows = append(rows, []string{title, cell})
		}
	}
	row("Pending chunks", "restart", pending)
	row("Usage, %", "restart", usage)
	row("Ingest, MB/s", "ingest", largeRing)
	row(fmt.Sprintf("Ingest into a full %v ring, MB/s", baseSize), "ingest", smallRing)
	row("Reading every file of the ring, s", "restart", coldRead)
	row("Start to first ACK, after SIGTERM, s", "restart", afterStop)
	row("Start to first ACK, after SIGKILL, s", "restart", afterKill)
	row("Each further sender, connected, kB", "senders", idleSender)
	row("Each further sender, sending, kB", "senders", activeSender)
	loads := []struct{ measure, title string }{
		{"replay", "Replay of the whole ring"},
		{"memory", "Sender and consumer"},
		{"flood-16b", "Flood of 16-byte chunks, and a consumer"},
		{"flood-1m", "Flood of 1 MiB chunks, and a consumer"},
	}
	for _, load := range loads {
		row(load.title+": "+sent, load.measure, sent)
		row(load.title+": "+delivered, load.measure, delivered)
		row(load.title+": peak `RssAnon` + `RssShmem`, MB", load.measure, ownMemory)
		row(load.title+": peak `VmRSS` less the mapped segments, MB", load.measure, lessRing)
		row(load.title+": peak `VmRSS`, MB", load.measure, resident)
	}
	return run.Heading() + rig.Table(rows) +
		"\nEvery measure starts with a new process and a cold cache. A full ring evicts, so senders here ignore the pauses of `Warning`.\n" +
		targets(run.Results, size, baseSize).String()
}

func targets(results *rig.Results, size, baseSize rig.Size) rig.Targets {
	var t rig.Targets
	t.AtLeast(fmt.Sprintf("Ingest, full %v ring against full %v ring", size, baseSize),
		results.Median("ingest", largeRing)/results.Median("ingest", smallRing), 0.9, "×")
	read := results.Median("restart", coldRead)
	t.AtMost("Restart after SIGTERM against reading the ring", results.Median("restart", afterStop)/read, 0.1, "×")
	t.AtMost("Restart after SIGKILL against reading the ring", results.Median("restart", afterKill)/read, 0.1, "×")

	// A peak is judged by its worst round.
	worst := func(measure, subject string) float64 { return rig.Quantile(results.Samples[measure][subject], 1) }
	t.AtMost("Highest `VmRSS` less the mapped segments, sender and consumer", worst("memory", lessRing), 30, " MB")
	t.AtMost("Highest `RssAnon` + `RssShmem`, flood of 16-byte chunks", worst("flood-16b", ownMemory), 48, " MB")
	t.AtMost("Highest `RssAnon` + `RssShmem`, flood of 1 MiB chunks", worst("flood-1m", ownMemory), 48, " MB")
	t.AtMost("Highest `VmRSS` while the whole ring is replayed", worst("replay", resident), 64, " MB")
	return t
}
