// This file is the inspect verb: it describes a stopped hub's data from headers and directories.

package main

import (
	"fmt"
	"strings"

	"slimhub/hub"
	"slimhub/internal/program"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "inspect", rank: 60, operands: "DATA_DIR",
		summary: "describe a stopped hub's data, changing nothing",
		about: `Shows the ring, the segments that are in use, and the recorded losses. It reads only what a restart
would, so it is quick on a large ring; verify checks the chunks themselves. Neither shows a payload.`,
		examples: `slimhub inspect /var/lib/slimhub
slimhub inspect --json /var/lib/slimhub | jq .pending_chunks`,
		setup: offlineVerb(false, showDescription),
	})
}

type description struct {
	RingID             string             `json:"ring_id"`
	FormatVersion      int                `json:"format_version"`
	CleanStop          bool               `json:"clean_stop"`
	CapacityBytes      int64              `json:"capacity_bytes"`
	SegmentBytes       int64              `json:"segment_bytes"`
	SmallestChunkBytes int64              `json:"smallest_chunk_bytes"`
	UsagePct           int                `json:"usage_pct"`
	PendingChunks      int                `json:"pending_chunks"`
	PendingBytes       int64              `json:"pending_bytes"`
	LastSeq            uint64             `json:"last_seq"`
	RunningS           float64            `json:"running_s"`
	AckSlots           int                `json:"ack_slots"`
	AckedIDs           int                `json:"acked_ids"`
	Faults             int                `json:"faults"`
	Segments           []describedSegment `json:"segments"`
	Losses             []wire.Loss        `json:"losses"`
}

type describedSegment struct {
	File         string `json:"file"`
	Generation   uint64 `json:"generation"`
	Open         bool   `json:"open"`
	FirstSeq     uint64 `json:"first_seq"`
	LastSeq      uint64 `json:"last_seq"`
	Records      int    `json:"records"`
	Pending      int    `json:"pending_chunks"`
	PendingBytes int64  `json:"pending_bytes"`
}

func showDescription(report hub.Report, asJSON bool) error {
	v := verdictOf(report)
	d := description{
		RingID: v.RingID, FormatVersion: report.FormatVersion, CleanStop: v.CleanStop, PendingChunks: v.PendingChunks, PendingBytes: v.PendingBytes,
		CapacityBytes: int64(len(report.Segments)) * report.SegmentBytes, SegmentBytes: report.SegmentBytes, SmallestChunkBytes: report.SmallestChunkBytes,
		LastSeq: report.Last.Seq, RunningS: float64(report.Last.RunningMs) / 1000,
		AckSlots: report.AckSlots, AckedIDs: report.AckedIDs, Faults: len(v.Faults), Losses: []wire.Loss{},
	}
	used := 0
	for _, s := range report.Segments {
		d.Segments, used = append(d.Segments, describedSegment(s)), used+min(s.Pending, 1)
	}
	d.UsagePct = 100 * used / len(d.Segments)
	for _, loss := range report.Losses {
		d.Losses = append(d.Losses, wire.Loss(loss))
	}
	if asJSON {
		return printJSON(d)
	}
	return printOut(d.text())
}

func (d description) text() string {
	stop := map[bool]string{true: "clean", false: "not clean; the next start recovers"}[d.CleanStop]
	var text strings.Builder
	fmt.Fprintf(&text, `ring          %s, format %d
last stop     %s
capacity      %s in %d segments of %s, %d%% in use
small chunks  count as %s
pending       %d chunks, %s
last seq      %d
running time  %s
acknowledged  %d ids in %d slots
`, d.RingID, d.FormatVersion, stop, program.Size(d.CapacityBytes), len(d.Segments), program.Size(d.SegmentBytes), d.UsagePct,
		program.Size(d.SmallestChunkBytes), d.PendingChunks, program.Size(d.PendingBytes), d.LastSeq, age(d.RunningS), d.AckedIDs, d.AckSlots)
	if d.Faults > 0 {
		fmt.Fprintf(&text, "faults        %d; slimhub verify lists them\n", d.Faults)
	}
	fmt.Fprintf(&text, "\n%-18s  %12s  %12s  %8s  %8s  %9s\n", "SEGMENT", "FIRST SEQ", "LAST SEQ", "RECORDS", "PENDING", "SIZE")
	for _, s := range d.Segments {
		if s.Pending > 0 || s.Open {
			open := map[bool]string{true: "  open"}[s.Open]
			fmt.Fprintf(&text, "%-18s  %12d  %12d  %8d  %8d  %9s%s\n", s.File, s.FirstSeq, s.LastSeq, s.Records, s.Pending, program.Size(s.PendingBytes), open)
		}
	}
	if len(d.Losses) > 0 {
		fmt.Fprintf(&text, "\n%-7s  %9s  %12s  %12s  %s\n", "LOSS", "CHUNKS", "FIRST SEQ", "LAST SEQ", "ARRIVED")
	}
	for _, l := range d.Losses {
		fmt.Fprintf(&text, "%-7s  %9d  %12d  %12d  %s to %s\n", l.Reason, l.Count, l.FirstSeq, l.LastSeq, arrivalTime(l.FirstArrivalNs),
			strings.TrimSpace(arrivalTime(l.LastArrivalNs)+"  "+l.ID))
	}
	return text.String()
}
