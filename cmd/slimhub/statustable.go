// This file turns a survey into the tables of status and status --watch.

package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"slimhub/cmd/slimhub/internal/fleet"
	"slimhub/internal/program"
)

const (
	watchColumns = 80
	// renewalNotice is how long before its expiry a certificate is pointed out.
	renewalNotice = 30 * 24 * time.Hour
)

func (s survey) table() string {
	return s.format("HUB LEVEL FILL CAPACITY PENDING SIZE OLDEST CONSUMER LOST UPTIME LINKS UPLINKS CERT", survey{}, 0)
}

func (s survey) watchTable(earlier survey) string {
	return s.format("HUB LEVEL FILL PENDING OLDEST CONSUMER LOST IN/s OUT/s", earlier, watchColumns)
}

// format gives a row for each hub and absence, and under them a line for each problem.
func (s survey) format(header string, earlier survey, columnsMax int) string {
	rows := [][]string{strings.Fields(header)}
	var notes strings.Builder
	for i, h := range s.hubs {
		cells := s.cells(h)
		cells["IN/s"], cells["OUT/s"] = earlier.ratesUntil(h)
		var row []string
		for _, column := range rows[0] {
			row = append(row, cmp.Or(cells[column], "-"))
		}
		rows = append(rows, row)

		remarks := s.problems(i)
		if left, ok := s.certificateLeft(h); ok && left > 0 && left < renewalNotice {
			remarks = append(remarks, "its certificate expires in "+age(left.Seconds()))
		}
		for _, remark := range remarks {
			notes.WriteString(wrap(h.HubID+": "+remark, columnsMax))
		}
	}
	for _, a := range s.absences {
		rows = append(rows, []string{a.Name(), "Absent", reason(a)})
	}
	text := formatTable(rows, columnsMax)
	if notes.Len() > 0 {
		text += "\n" + notes.String()
	}
	return text
}

// cells has a hub's figures by column, without those that do not apply to it.
func (s survey) cells(h fleet.Hub) map[string]string {
	cells := map[string]string{
		"HUB":      h.HubID,
		"LEVEL":    string(h.Level),
		"FILL":     fmt.Sprintf("%d%%", h.UsagePct),
		"CAPACITY": program.Size(h.CapacityBytes),
		"PENDING":  fmt.Sprint(h.PendingChunks),
		"SIZE":     program.Size(h.PendingBytes),
		"CONSUMER": "no",
		"LOST":     fmt.Sprint(h.EvictedTotal + h.ExpiredTotal + h.CorruptTotal + h.DroppedTotal),
		"UPTIME":   age(h.UptimeS),
	}
	switch {
	case h.Stalled:
		cells["LEVEL"] = "Stalled"
	case h.Draining:
		cells["LEVEL"] = "Draining"
	}
	if h.PendingChunks > 0 {
		running, real := age(h.OldestPendingAgeS), age(h.OldestPendingRealAgeS)
		cells["OLDEST"] = running
		if h.OldestPendingRealAgeS >= h.OldestPendingAgeS+1 && real != running {
			cells["OLDEST"] += "(" + real + ")"
		}
	}
	// A worker that shares the load subscribes to nothing: it is waiting for chunks, or holds some.
	if h.ConsumerMatched || h.WaitingTakes > 0 || h.InFlightChunks > 0 {
		cells["CONSUMER"] = "yes"
	}
	if h.Connections > 0 { // an older hub does not say
		cells["LINKS"] = fmt.Sprint(h.Connections)
	}
	if h.Uplinks > 0 {
		cells["UPLINKS"] = fmt.Sprintf("%d/%d", h.UplinksUp, h.Uplinks)
	}
	if left, ok := s.certificateLeft(h); ok && left > 0 {
		cells["CERT"] = age(left.Seconds())
	} else if ok {
		cells["CERT"] = "expired"
	}
	return cells
}

// ratesUntil gives the chunks stored and confirmed each second since this survey, by the hub's own
// clock. A hub that is new, or has restarted, has none yet.
func (s survey) ratesUntil(now fleet.Hub) (in, out string) {
	i := slices.IndexFunc(s.hubs, func(h fleet.Hub) bool { return h.RingID == now.RingID && h.InstanceID == now.InstanceID })
	if i < 0 {
		return "", ""
	}
	then := s.hubs[i]
	seconds := now.UptimeS - then.UptimeS
	if seconds <= 0 || now.StoredTotal < then.StoredTotal || now.ConfirmedTotal < then.ConfirmedTotal {
		return "", ""
	}
	rate := func(count uint64) string { return fmt.Sprintf("%.0f", float64(count)/seconds) }
	return rate(now.StoredTotal - then.StoredTotal), rate(now.ConfirmedTotal - then.ConfirmedTotal)
}
