// The JSON that answers the status and losses keys.

package wire

import (
	"encoding/json"
	"fmt"
)

// statusBytesMax is some fifty times the size of a real status.
const statusBytesMax = 64 << 10

// Status describes one hub. The totals count from the start of its process.
//
// This is the one table of status fields. The JSON, the metrics and the manual's table come from its tags:
//
//	json    the field's name
//	metric  its name among the metrics, where that differs; "label" for a label of slimhub_info; "none"
//	hub     the field of the hub's own status that fills it, unless a front end does
//	help    what it means
type Status struct {
	HubID               string  `json:"hub_id" metric:"label" help:"The hub's id."`
	RingID              string  `json:"ring_id" metric:"label" help:"The ring's id, which changes with the disk."`
	Version             string  `json:"version" metric:"label" help:"The program's version."`
	UptimeS             float64 `json:"uptime_s" metric:"uptime_seconds" hub:"Uptime" help:"Time since the start."`
	Level               Level   `json:"level" help:"Normal, Warning or Critical; as a metric 0, 1 or 2."`
	SuggestedIntervalMs uint32  `json:"suggested_interval_ms" metric:"suggested_interval_seconds" hub:"SuggestedInterval" help:"Pause that senders should leave between bursts."`
	OnFull              string  `json:"on_full" metric:"label" hub:"OnFull" help:"What a full ring does: evict or reject."`
	MaxChunkBytes       int64   `json:"max_chunk_bytes" hub:"MaxChunkBytes" help:"Largest chunk taken."`
	UsagePct            int     `json:"usage_pct" metric:"usage_ratio" hub:"UsagePct" help:"Share of the ring that cannot be reused yet."`
	CapacityBytes       int64   `json:"capacity_bytes" hub:"CapacityBytes" help:"Size of the ring."`
	BytesUntilHighMark  int64   `json:"bytes_until_high_mark" metric:"until_high_mark_bytes" hub:"BytesUntilHighMark" help:"Room left before the level is Warning."`
	FileSystemUsedPct   int     `json:"file_system_used_pct" metric:"file_system_used_ratio" hub:"FileSystemUsedPct" help:"Share of the ring's file system in use."`
	PendingChunks       int64   `json:"pending_chunks" hub:"PendingChunks" help:"Chunks ACKed and not yet confirmed."`
	PendingBytes        int64   `json:"pending_bytes" hub:"PendingBytes" help:"Size of the pending chunks."`
	OldestPendingAgeS   float64 `json:"oldest_pending_age_s" metric:"oldest_pending_age_seconds" hub:"OldestPendingAge" help:"Age of the oldest pending chunk in running time, or 0."`
	LastSeq             uint64  `json:"last_seq" hub:"LastSeq" help:"Sequence number of the newest chunk."`
	ConsumerMatched     bool    `json:"consumer_matched" hub:"ConsumerMatched" help:"Whether a consumer subscribes."`
	InFlightChunks      int     `json:"in_flight_chunks" hub:"InFlightChunks" help:"Chunks pushed or leased, and not confirmed."`
	LastConfirmAgeS     float64 `json:"last_confirm_age_s" metric:"last_confirm_age_seconds" hub:"LastConfirmAge" help:"Time since the last confirmation, or the start."`

	InstanceID            string  `json:"instance_id" metric:"label" help:"Random at each start."`
	Engine                string  `json:"engine" metric:"label" help:"The edition's Zenoh engine."`
	Draining              bool    `json:"draining" hub:"Draining" help:"Whether the hub runs with --drain."`
	Stalled               bool    `json:"stalled" hub:"Stalled" help:"Whether work has waited 5 s for the disk."`
	UncommittedS          float64 `json:"uncommitted_s" metric:"uncommitted_seconds" hub:"Uncommitted" help:"Age of the oldest chunk that has come and is not answered yet, or 0."`
	OldestPendingRealAgeS float64 `json:"oldest_pending_real_age_s" metric:"oldest_pending_real_age_seconds" hub:"OldestPendingRealAge" help:"Age of the oldest pending chunk, downtime included, or 0."`
	// TTLS is nil in the status of a hub that is too old to give it.
	TTLS *float64 `json:"ttl_s,omitempty" metric:"ttl_seconds" help:"Running time after which a chunk expires; 0 is never."`

	MaxBatchBytes      int64 `json:"max_batch_bytes" help:"Largest batch taken."`
	MaxBatchChunks     int   `json:"max_batch_chunks" help:"Most chunks in a batch; 0 on a hub with no batches or takes."`
	MaxPostponedChunks int   `json:"max_postponed_chunks" help:"Most chunks in a postponement; 0 on a hub that takes none."`
	MaxWaitS           int   `json:"max_wait_s" metric:"max_wait_seconds" help:"Longest wait; 0 on a hub that knows no waits, return or coming."`
	WaitingTakes       int   `json:"waiting_takes" help:"Takes and waits that are open."`

	Connections           int    `json:"connections" help:"Open links, as counted up to 2 s before."`
	Uplinks               int    `json:"uplinks" help:"Endpoints that the hub dials."`
	UplinksUp             int    `json:"uplinks_up" help:"Dialled endpoints that are connected."`
	UplinkProblem         string `json:"uplink_problem" metric:"none" help:"The first uplink that is down, and why."`
	CertificateExpiresAtS int64  `json:"certificate_expires_at_s" metric:"certificate_expiry_timestamp_seconds" help:"When its first Zenoh certificate or authority expires, or 0."`

	StoredTotal         uint64 `json:"stored_total" hub:"Stored" help:"Chunks stored."`
	DuplicateTotal      uint64 `json:"duplicate_total" hub:"Duplicate" help:"Repeats ACKed and not stored again."`
	RejectedTotal       uint64 `json:"rejected_total" hub:"Rejected" help:"Chunks refused with a NACK."`
	MalformedTotal      uint64 `json:"malformed_total" hub:"Malformed" help:"Malformed messages."`
	DeliveredTotal      uint64 `json:"delivered_total" hub:"Delivered" help:"Deliveries, repeats included."`
	ConfirmedTotal      uint64 `json:"confirmed_total" hub:"Confirmed" help:"Chunks confirmed."`
	UnknownConfirmTotal uint64 `json:"unknown_confirm_total" hub:"UnknownConfirm" help:"Confirmations of ids that were not pending."`
	EvictedTotal        uint64 `json:"evicted_total" hub:"Evicted" help:"Chunks lost to a full ring."`
	ExpiredTotal        uint64 `json:"expired_total" hub:"Expired" help:"Chunks lost to age."`
	CorruptTotal        uint64 `json:"corrupt_total" hub:"Corrupt" help:"Chunks lost to damage on disk."`
	DroppedTotal        uint64 `json:"dropped_total" hub:"Dropped" help:"Chunks that an operator dropped."`
	ReadErrorTotal      uint64 `json:"read_error_total" hub:"ReadErrors" help:"Failed reads of the ring."`
	RefusedConfirmTotal uint64 `json:"refused_confirm_total" hub:"RefusedConfirms" help:"Confirmations turned away, whose chunks stay pending."`
	CutShortTotal       uint64 `json:"cut_short_total" hub:"CutShort" help:"Large chunks whose link dropped under their delivery."`
	RefusedLinkTotal    uint64 `json:"refused_link_total" help:"Failed handshakes, and connections over a limit."`
	BrokenLinkTotal     uint64 `json:"broken_link_total" help:"Links closed for bad input, silence or not reading."`
	DeniedMessageTotal  uint64 `json:"denied_message_total" help:"Messages stopped by the access rules."`
	UnsentMessageTotal  uint64 `json:"unsent_message_total" help:"Messages dropped for a full queue."`
	UplinkInBytesTotal  uint64 `json:"uplink_in_bytes_total" help:"IP bytes received on the links that the hub dials, with an estimate of the headers; 0 in the full edition."`
	UplinkOutBytesTotal uint64 `json:"uplink_out_bytes_total" help:"IP bytes sent on those links, counted in the same way."`
	WastedBytesTotal    uint64 `json:"wasted_bytes_total" help:"Bytes that had crossed of messages which the end of a link cut short."`
	LostLogLineTotal    uint64 `json:"lost_log_line_total" help:"Log lines lost to a stalled reader."`
}

// ParseStatus reads a status, passing over fields that it does not know.
func ParseStatus(payload []byte) (Status, error) {
	if len(payload) > statusBytesMax {
		return Status{}, fmt.Errorf("status: %d bytes is more than %d", len(payload), statusBytesMax)
	}
	var status Status
	err := json.Unmarshal(payload, &status)
	if err == nil {
		err = checkSource(status.HubID, status.Level)
	}
	if err != nil {
		return Status{}, fmt.Errorf("status: %w", err)
	}
	return status, nil
}

// Loss is a run of chunks that were ACKed and will not be delivered. The losses
// key is answered with a JSON array of them, oldest first.
type Loss struct {
	Reason         string `json:"reason"` // Reason is evicted, expired, corrupt or dropped.
	Count          uint64 `json:"count"`
	FirstSeq       uint64 `json:"first_seq"`
	LastSeq        uint64 `json:"last_seq"`
	FirstArrivalNs int64  `json:"first_arrival_ns"`
	LastArrivalNs  int64  `json:"last_arrival_ns"`
	// ID is the blind id in hex, where the loss is of one chunk and its id is known.
	ID string `json:"id,omitempty"`
}
