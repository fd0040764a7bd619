// This file is the verify verb: it reads every pending chunk of a stopped hub, and lists what is wrong.

package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"slimhub/hub"
	"slimhub/internal/wire"
)

func init() {
	register(verb{
		name: "verify", rank: 50, operands: "DATA_DIR",
		summary: "check a stopped hub's data, changing nothing",
		about: `Checks every header, directory and side file, and the checksum of every pending chunk.
Exits with 1 if anything is damaged, and lists the ids of damaged chunks where they can be read, so
that they can be sent again. A torn write, which a crash leaves, is listed but is not damage.
The hub mends all of it by itself when it next starts or reads there. Chunks that it has given up
that way are listed too, as "lost earlier". A block that cannot be read is an error: see give-up.`,
		examples: `slimhub verify /var/lib/slimhub
slimhub verify --json /var/lib/slimhub | jq -r '.damaged_ids[]'`,
		setup: offlineVerb(true, showVerdict),
	})
}

type verdict struct {
	RingID        string `json:"ring_id"`
	Damaged       bool   `json:"damaged"`
	CleanStop     bool   `json:"clean_stop"`
	PendingChunks int    `json:"pending_chunks"`
	PendingBytes  int64  `json:"pending_bytes"`
	DamagedChunks uint64 `json:"damaged_chunks"`
	// DamagedIDs is all that can be sent again, so it includes those of LostEarlier.
	DamagedIDs  []string       `json:"damaged_ids"`
	LostEarlier []wire.Loss    `json:"lost_earlier"`
	Faults      []verdictFault `json:"faults"`
}

type verdictFault struct {
	File     string `json:"file"`
	Offset   int64  `json:"offset"`
	Problem  string `json:"problem"`
	Torn     bool   `json:"torn"`
	ID       string `json:"id,omitempty"`
	FirstSeq uint64 `json:"first_seq,omitempty"`
	LastSeq  uint64 `json:"last_seq,omitempty"`
}

func verdictOf(report hub.Report) verdict {
	v := verdict{RingID: wire.FormatID(report.RingID), Damaged: report.Damaged(), CleanStop: report.Clean, DamagedIDs: []string{}, LostEarlier: []wire.Loss{}, Faults: []verdictFault{}}
	for _, s := range report.Segments {
		v.PendingChunks, v.PendingBytes = v.PendingChunks+s.Pending, v.PendingBytes+s.PendingBytes
	}
	for _, f := range report.Faults {
		fault := verdictFault{File: f.File, Offset: f.Offset, Problem: f.Problem, Torn: f.Torn, FirstSeq: f.Loss.FirstSeq, LastSeq: f.Loss.LastSeq}
		if f.ID != nil {
			fault.ID = wire.FormatID(*f.ID)
			v.DamagedIDs = append(v.DamagedIDs, fault.ID)
		}
		v.DamagedChunks, v.Faults = v.DamagedChunks+f.Loss.Count, append(v.Faults, fault)
	}
	for _, loss := range report.Losses {
		if loss.Reason != "corrupt" {
			continue
		}
		v.LostEarlier = append(v.LostEarlier, wire.Loss(loss))
		if loss.ID != "" && !slices.Contains(v.DamagedIDs, loss.ID) {
			v.DamagedIDs = append(v.DamagedIDs, loss.ID)
		}
	}
	return v
}

func showVerdict(report hub.Report, asJSON bool) (err error) {
	v := verdictOf(report)
	if asJSON {
		err = printJSON(v)
	} else {
		err = printOut(v.text())
	}
	if err == nil && v.Damaged {
		return shownError{errors.New("damage found")}
	}
	return err
}

func (f verdictFault) line() string {
	kind, chunk := "DAMAGE", ""
	if f.Torn {
		kind = "torn"
	}
	if f.ID != "" {
		chunk = fmt.Sprintf(": chunk %s, seq %d", f.ID, f.FirstSeq)
	} else if f.LastSeq > 0 {
		chunk = fmt.Sprintf(": its id cannot be read; its seq is within %d to %d", f.FirstSeq, f.LastSeq)
	}
	return fmt.Sprintf("%s %s, offset %d: %s%s\n", kind, f.File, f.Offset, f.Problem, chunk)
}

func (v verdict) text() string {
	var text strings.Builder
	outcome := "no damage"
	for _, loss := range v.LostEarlier {
		outcome = "no new damage"
		if loss.ID != "" {
			fmt.Fprintf(&text, "lost earlier to damage: chunk %s, seq %d\n", loss.ID, loss.FirstSeq)
		} else {
			fmt.Fprintf(&text, "lost earlier to damage: %d of the seqs %d to %d; the hub's log has the ids that were known\n", loss.Count, loss.FirstSeq, loss.LastSeq)
		}
	}
	for _, f := range v.Faults {
		text.WriteString(f.line())
	}
	if v.Damaged {
		outcome = "damage found"
	}
	fmt.Fprintf(&text, "%s. Pending chunks: %d sound, %d damaged.\n", outcome, v.PendingChunks, v.DamagedChunks)
	return text.String()
}
