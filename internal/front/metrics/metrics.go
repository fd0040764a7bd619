// Package metrics is the front end for monitoring: /metrics in Prometheus's
// text format, and /healthz. It writes that format itself, because the lightest
// library adds 400 KB to the program and has no help texts.
//
// Of slimhub it imports only wire, whose Status it spells. Syncs.mu is its one lock.
package metrics

import (
	"fmt"
	"io"
	"strconv"
	"strings"

	"slimhub/internal/wire"
)

const prefix = "slimhub_"

// figure is a metric with no labels. A name that ends in _total is a counter.
type figure struct {
	name  string
	value float64
	help  string
}

func figures(s wire.Status) []figure {
	return []figure{
		{"uptime_seconds", s.UptimeS, "Time since the process started."},
		{"level", levelNumbers[s.Level], "0 is Normal, 1 Warning, 2 Critical."},
		{"draining", oneIf(s.Draining), "1 while the hub is set to take no new chunks."},
		{"stalled", oneIf(s.Stalled), "1 while chunks wait for a disk that does not answer."},
		{"suggested_interval_seconds", float64(s.SuggestedIntervalMs) / 1000, "Pause that senders are asked to leave between bursts."},
		{"max_chunk_bytes", float64(s.MaxChunkBytes), "Largest chunk taken."},
		{"max_batch_bytes", float64(s.MaxBatchBytes), "Largest batch taken."},
		{"max_batch_chunks", float64(s.MaxBatchChunks), "Most chunks in a batch."},
		{"usage_ratio", float64(s.UsagePct) / 100, "Share of the ring's segments that cannot be reused yet."},
		{"capacity_bytes", float64(s.CapacityBytes), "Size of the ring."},
		{"until_high_mark_bytes", float64(s.BytesUntilHighMark), "Room left before the level is Warning."},
		{"file_system_used_ratio", float64(s.FileSystemUsedPct) / 100, "Share in use of the file system that holds the ring."},
		{"pending_chunks", float64(s.PendingChunks), "Chunks ACKed and not yet confirmed."},
		{"pending_bytes", float64(s.PendingBytes), "Size of the pending chunks."},
		{"oldest_pending_age_seconds", s.OldestPendingAgeS, "Age of the oldest pending chunk in the hub's running time, or 0."},
		{"oldest_pending_real_age_seconds", s.OldestPendingRealAgeS, "Age of the oldest pending chunk by the wall clock, or 0."},
		{"last_seq", float64(s.LastSeq), "Sequence number of the newest chunk."},
		{"consumer_matched", oneIf(s.ConsumerMatched), "1 while a consumer subscribes."},
		{"in_flight_chunks", float64(s.InFlightChunks), "Chunks delivered and awaiting confirmation."},
		{"last_confirm_age_seconds", s.LastConfirmAgeS, "Time since the last confirmation, or since the start."},
		{"waiting_takes", float64(s.WaitingTakes), "Takes that wait for a chunk."},
		{"connections", float64(s.Connections), "Open Zenoh links, accepted or dialled."},
		{"uplinks", float64(s.Uplinks), "Endpoints that the hub dials."},
		{"uplinks_up", float64(s.UplinksUp), "Dialled endpoints that are connected."},
		{"certificate_expiry_timestamp_seconds", float64(s.CertificateExpiresAtS), "When the first of the hub's Zenoh certificates expires, or 0."},
		{"stored_total", float64(s.StoredTotal), "Chunks stored."},
		{"duplicate_total", float64(s.DuplicateTotal), "Repeats that were ACKed and not stored again."},
		{"rejected_total", float64(s.RejectedTotal), "Chunks refused with a NACK."},
		{"malformed_total", float64(s.MalformedTotal), "Malformed keys and confirmations."},
		{"delivered_total", float64(s.DeliveredTotal), "Deliveries, repeats included."},
		{"confirmed_total", float64(s.ConfirmedTotal), "Chunks confirmed."},
		{"unknown_confirm_total", float64(s.UnknownConfirmTotal), "Confirmations of ids that were not pending."},
		{"evicted_total", float64(s.EvictedTotal), "Chunks lost to a full ring."},
		{"expired_total", float64(s.ExpiredTotal), "Chunks lost to age."},
		{"corrupt_total", float64(s.CorruptTotal), "Chunks lost to damage on disk."},
		{"dropped_total", float64(s.DroppedTotal), "Chunks that an operator dropped."},
		{"read_error_total", float64(s.ReadErrorTotal), "Reads of the ring that failed."},
		{"refused_confirm_total", float64(s.RefusedConfirmTotal), "Confirmations that were turned away, whose chunks stay pending."},
		{"refused_link_total", float64(s.RefusedLinkTotal), "Handshakes that failed, and connections over a limit."},
		{"broken_link_total", float64(s.BrokenLinkTotal), "Links closed for bad input, silence or not reading."},
		{"denied_message_total", float64(s.DeniedMessageTotal), "Messages stopped by the access rules."},
		{"unsent_message_total", float64(s.UnsentMessageTotal), "Messages dropped because a link's queue was full."},
		{"lost_log_line_total", float64(s.LostLogLineTotal), "Log lines lost because the log's reader was stalled or gone."},
	}
}

var levelNumbers = map[wire.Level]float64{wire.Normal: 0, wire.Warning: 1, wire.Critical: 2}

var labelEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func oneIf(yes bool) float64 {
	if yes {
		return 1
	}
	return 0
}

func writeStatus(w io.Writer, s wire.Status) {
	writeHeader(w, "info", "gauge", "Which hub this is. Always 1.")
	escape := labelEscaper.Replace
	labels := fmt.Sprintf(`{hub_id="%s",ring_id="%s",version="%s",on_full="%s",engine="%s",instance_id="%s"}`,
		escape(s.HubID), escape(s.RingID), escape(s.Version), escape(s.OnFull), escape(s.Engine), escape(s.InstanceID))
	writeSample(w, "info"+labels, 1)

	for _, f := range figures(s) {
		kind := "gauge"
		if strings.HasSuffix(f.name, "_total") {
			kind = "counter"
		}
		writeHeader(w, f.name, kind, f.help)
		writeSample(w, f.name, f.value)
	}
}

// A failed write means that the scraper has gone, so these ignore it.

func writeHeader(w io.Writer, name, kind, help string) {
	_, _ = fmt.Fprintf(w, "# HELP %[1]s %[2]s\n# TYPE %[1]s %[3]s\n", prefix+name, help, kind)
}

func writeSample(w io.Writer, nameAndLabels string, value float64) {
	_, _ = fmt.Fprintf(w, "%s%s %s\n", prefix, nameAndLabels, number(value))
}

func number(value float64) string { return strconv.FormatFloat(value, 'f', -1, 64) }
