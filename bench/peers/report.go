// What the report says beside the samples: the targets, and the ratios to another commit. Both hold only within a run.

package main

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"slimhub/bench/internal/rig"
)

func targets(r rig.Results) string {
	fastest := func(workload string, ways ...string) float64 {
		var medians []float64
		for _, way := range ways {
			if r.Values(workload, way, speed) != nil {
				medians = append(medians, r.Median(workload, way, speed))
			}
		}
		return rig.Quantile(medians, 1)
	}
	ahead := func(title, workload, peer string, goal float64) string {
		return rig.AtLeast(title, r.Median(workload, peer, speed)/fastest(workload, jsDefault, jsDefaultBatch), goal, "×")
	}
	limit := fastest(diskLimit, slices.Collect(maps.Keys(bareLoops))...)
	var peaks []float64
	for _, w := range fixedWorkloads {
		peaks = slices.Concat(peaks, r.Values(w.name, slimhub, ownMemory), r.Values(w.name, slimhubShared, ownMemory))
	}
	return rig.Targets(
		ahead("Ingest at 1 KiB", "ingest-1k", slimhub, 4),
		ahead("Ingest at 8 KiB", "ingest-8k", slimhub, 1.5),
		ahead("Ingest at 64 KiB", "ingest-64k", slimhub, 1.2),
		rig.AtLeast("or the same, as a share of the disk's limit", 100*r.Median("ingest-64k", slimhub, speed)/limit, 85, "%"),
		ahead("Ingest at 8 KiB with mutual TLS", mutualTLS, slimhub, 1.5),
		ahead("128 senders", "senders-128", slimhub, 1.5),
		ahead("With a live consumer, 8 KiB", "consumer-8k", slimhub, 1.75),
		ahead("the same, with a shared consumer", "consumer-8k", slimhubShared, 1.75),
		ahead("Cold replay, 8 KiB", "replay-8k", slimhub, 1.5),
		ahead("the same, with a shared consumer", "replay-8k", slimhubShared, 1.5),
		ahead("Full edition, ingest at 1 KiB", "ingest-1k", slimhubFull, 1),
		ahead("Full edition, ingest at 8 KiB", "ingest-8k", slimhubFull, 1),
		ahead("Full edition, 128 senders", "senders-128", slimhubFull, 0.5),
		rig.AtMost("One chunk in flight, p50, against JetStream syncing always", r.Median("latency", slimhub, p50)/r.Median("latency", jsSync, p50), 1, "×"),
		rig.AtMost("One chunk in flight, p99, against a bare write and sync", r.Median("latency", slimhub, p99)/r.Median("latency", bareSync, p99), 2, "×"),
		rig.AtMost("Highest anonymous memory at full speed", rig.Quantile(peaks, 1), 30, " MB"),
		rig.AtMost("2,000 senders: median ACK", r.Median("fleet-2000", slimhub, p50), 20, " ms"),
		rig.AtMost("2,000 senders: most repeats", r.Highest("fleet-2000", slimhub, repeats), 0, ""),
		rig.AtMost("2,000 senders: highest `VmRSS`", r.Highest("fleet-2000", slimhub, resident), 64, " MB"),
		rig.AtMost("2,000 senders: longest until all are ACKed after a restart", r.Highest("fleet-2000", slimhub, restart), 10, " s"),
		rig.AtMost("1,200 senders: highest `VmRSS`", r.Highest("fleet-1200", slimhub, resident), 48, " MB"),
	)
}

// ratios divides each figure by the other commit's from the same round, so that a slow minute costs both alike.
func ratios(r rig.Results) string {
	var rows []string
	for _, s := range r {
		ours, theirs := r.Values(s.Workload, s.Peer, s.Figure), r.Values(s.Workload, otherCommit(s.Peer), s.Figure)
		var quotients []float64
		higher := 0
		for round := range min(len(ours), len(theirs)) {
			quotients = append(quotients, ours[round]/theirs[round])
			if ours[round] > theirs[round] {
				higher++
			}
		}
		row := rig.Row(s.Workload, s.Peer, s.Figure, rig.Spread(quotients), fmt.Sprintf("%d of %d", higher, len(quotients)))
		if quotients != nil && !slices.Contains(rows, row) {
			rows = append(rows, row)
		}
	}
	if rows == nil {
		return ""
	}
	return rig.Heading("Workload", "Peer", "Figure", "Ratio to the other commit", "Rounds above 1") + strings.Join(rows, "")
}
