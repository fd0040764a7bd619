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
// Each field with a help tag is also a figure on /metrics, under its JSON name or its metric tag.
type Status struct {
	HubID               string  `json:"hub_id"`
	RingID              string  `json:"ring_id"`
	Version             string  `json:"version"`
	UptimeS             float64 `json:"uptime_s" metric:"uptime_seconds" help:"Time since the process started."`
	Level               Level   `json:"level" help:"0 is Normal, 1 Warning, 2 Critical."`
	SuggestedIntervalMs uint32  `json:"suggested_interval_ms" metric:"suggested_interval_seconds" help:"Pause that senders are asked to leave between bursts."`
	OnFull              string  `json:"on_full"`
	MaxChunkBytes       int64   `json:"max_chunk_bytes" help:"Largest chunk taken."`
	UsagePct            int     `json:"usage_pct" metric:"usage_ratio" help:"Share of the ring's segments that cannot be reused yet."`
	CapacityBytes       int64   `json:"capacity_bytes" help:"Size of the ring."`
	BytesUntilHighMark  int64   `json:"bytes_until_high_mark" metric:"until_high_mark_bytes" help:"Room left before the level is Warning."`
	FileSystemUsedPct   int     `json:"file_system_used_pct" metric:"file_system_used_ratio" help:"Share in use of the file system that holds the ring."`
	PendingChunks       int64   `json:"pending_chunks" help:"Chunks ACKed and not yet confirmed."`
	PendingBytes        int64   `json:"pending_bytes" help:"Size of the pending chunks."`
	OldestPendingAgeS   float64 `json:"oldest_pending_age_s" metric:"oldest_pending_age_seconds" help:"Age of the oldest pending chunk in the hub's running time, or 0."`
	LastSeq             uint64  `json:"last_seq" help:"Sequence number of the newest chunk."`
	ConsumerMatched     bool    `json:"consumer_matched" help:"1 while a consumer subscribes."`
	InFlightChunks      int     `json:"in_flight_chunks" help:"Chunks delivered and awaiting confirmation."`
	LastConfirmAgeS     float64 `json:"last_confirm_age_s" metric:"last_confirm_age_seconds" help:"Time since the last confirmation, or since the start."`

	// InstanceID is random at each start, which tells a copy of a ring from its original.
	InstanceID string `json:"instance_id"`
	Engine     string `json:"engine"`
	Draining   bool   `json:"draining" help:"1 while the hub is set to take no new chunks."`
	Stalled    bool   `json:"stalled" help:"1 while chunks wait for a disk that does not answer."`
	// OldestPendingRealAgeS is by the wall clock, so it includes time in which no hub ran.
	OldestPendingRealAgeS float64 `json:"oldest_pending_real_age_s" metric:"oldest_pending_real_age_seconds" help:"Age of the oldest pending chunk by the wall clock, or 0."`

	// MaxBatchBytes and MaxBatchChunks are zero on a hub that offers no batches and no takes.
	MaxBatchBytes  int64 `json:"max_batch_bytes" help:"Largest batch taken."`
	MaxBatchChunks int   `json:"max_batch_chunks" help:"Most chunks in a batch."`
	WaitingTakes   int   `json:"waiting_takes" help:"Takes that wait for a chunk."`

	Connections int `json:"connections" help:"Open Zenoh links, accepted or dialled."`
	Uplinks     int `json:"uplinks" help:"Endpoints that the hub dials."`
	UplinksUp   int `json:"uplinks_up" help:"Dialled endpoints that are connected."`
	// UplinkProblem names the first uplink that is down, and why.
	UplinkProblem string `json:"uplink_problem"`
	// CertificateExpiresAtS is in Unix seconds, or zero with no certificate.
	CertificateExpiresAtS int64 `json:"certificate_expires_at_s" metric:"certificate_expiry_timestamp_seconds" help:"When the first of the hub's Zenoh certificates expires, or 0."`

	StoredTotal         uint64 `json:"stored_total" help:"Chunks stored."`
	DuplicateTotal      uint64 `json:"duplicate_total" help:"Repeats that were ACKed and not stored again."`
	RejectedTotal       uint64 `json:"rejected_total" help:"Chunks refused with a NACK."`
	MalformedTotal      uint64 `json:"malformed_total" help:"Malformed keys and confirmations."`
	DeliveredTotal      uint64 `json:"delivered_total" help:"Deliveries, repeats included."`
	ConfirmedTotal      uint64 `json:"confirmed_total" help:"Chunks confirmed."`
	UnknownConfirmTotal uint64 `json:"unknown_confirm_total" help:"Confirmations of ids that were not pending."`
	EvictedTotal        uint64 `json:"evicted_total" help:"Chunks lost to a full ring."`
	ExpiredTotal        uint64 `json:"expired_total" help:"Chunks lost to age."`
	CorruptTotal        uint64 `json:"corrupt_total" help:"Chunks lost to damage on disk."`
	DroppedTotal        uint64 `json:"dropped_total" help:"Chunks that an operator dropped."`
	ReadErrorTotal      uint64 `json:"read_error_total" help:"Reads of the ring that failed."`
	RefusedConfirmTotal uint64 `json:"refused_confirm_total" help:"Confirmations that were turned away, whose chunks stay pending."`
	RefusedLinkTotal    uint64 `json:"refused_link_total" help:"Handshakes that failed, and connections over a limit."`
	BrokenLinkTotal     uint64 `json:"broken_link_total" help:"Links closed for bad input, silence or not reading."`
	DeniedMessageTotal  uint64 `json:"denied_message_total" help:"Messages stopped by the access rules."`
	UnsentMessageTotal  uint64 `json:"unsent_message_total" help:"Messages dropped because a link's queue was full."`
	LostLogLineTotal    uint64 `json:"lost_log_line_total" help:"Log lines lost because the log's reader was stalled or gone."`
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
	Reason         string `json:"reason"` // evicted, expired, corrupt or dropped
	Count          uint64 `json:"count"`
	FirstSeq       uint64 `json:"first_seq"`
	LastSeq        uint64 `json:"last_seq"`
	FirstArrivalNs int64  `json:"first_arrival_ns"`
	LastArrivalNs  int64  `json:"last_arrival_ns"`
	// ID is the blind id in hex, where the loss is of one chunk and its id is known.
	ID string `json:"id,omitempty"`
}
