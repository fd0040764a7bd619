// The JSON that answers the status and losses keys.

package wire

import (
	"encoding/json"
	"fmt"
)

// statusBytesMax is some fifty times the size of a real status.
const statusBytesMax = 64 << 10

// Status describes one hub. The totals count from the start of its process.
type Status struct {
	HubID               string  `json:"hub_id"`
	RingID              string  `json:"ring_id"`
	Version             string  `json:"version"`
	UptimeS             float64 `json:"uptime_s"`
	Level               Level   `json:"level"`
	SuggestedIntervalMs uint32  `json:"suggested_interval_ms"`
	OnFull              string  `json:"on_full"`
	MaxChunkBytes       int64   `json:"max_chunk_bytes"`
	UsagePct            int     `json:"usage_pct"`
	CapacityBytes       int64   `json:"capacity_bytes"`
	BytesUntilHighMark  int64   `json:"bytes_until_high_mark"`
	FileSystemUsedPct   int     `json:"file_system_used_pct"`
	PendingChunks       int64   `json:"pending_chunks"`
	PendingBytes        int64   `json:"pending_bytes"`
	OldestPendingAgeS   float64 `json:"oldest_pending_age_s"`
	LastSeq             uint64  `json:"last_seq"`
	ConsumerMatched     bool    `json:"consumer_matched"`
	InFlightChunks      int     `json:"in_flight_chunks"`
	LastConfirmAgeS     float64 `json:"last_confirm_age_s"`

	// InstanceID is random at each start, which tells a copy of a ring from its original.
	InstanceID string `json:"instance_id"`
	Engine     string `json:"engine"`
	Draining   bool   `json:"draining"`
	// Stalled says that chunks are waiting for a disk that does not answer.
	Stalled bool `json:"stalled"`
	// OldestPendingRealAgeS is by the wall clock, so it includes time in which no hub ran.
	OldestPendingRealAgeS float64 `json:"oldest_pending_real_age_s"`

	// MaxBatchBytes and MaxBatchChunks are zero on a hub that offers no batches and no takes.
	MaxBatchBytes  int64 `json:"max_batch_bytes"`
	MaxBatchChunks int   `json:"max_batch_chunks"`
	WaitingTakes   int   `json:"waiting_takes"`

	Connections int `json:"connections"`
	Uplinks     int `json:"uplinks"`
	UplinksUp   int `json:"uplinks_up"`
	// UplinkProblem names the first uplink that is down, and why.
	UplinkProblem string `json:"uplink_problem"`
	// CertificateExpiresAtS is in Unix seconds, or zero with no certificate.
	CertificateExpiresAtS int64 `json:"certificate_expires_at_s"`

	StoredTotal         uint64 `json:"stored_total"`
	DuplicateTotal      uint64 `json:"duplicate_total"`
	RejectedTotal       uint64 `json:"rejected_total"`
	MalformedTotal      uint64 `json:"malformed_total"`
	DeliveredTotal      uint64 `json:"delivered_total"`
	ConfirmedTotal      uint64 `json:"confirmed_total"`
	UnknownConfirmTotal uint64 `json:"unknown_confirm_total"`
	EvictedTotal        uint64 `json:"evicted_total"`
	ExpiredTotal        uint64 `json:"expired_total"`
	CorruptTotal        uint64 `json:"corrupt_total"`
	DroppedTotal        uint64 `json:"dropped_total"`
	ReadErrorTotal      uint64 `json:"read_error_total"`
	RefusedConfirmTotal uint64 `json:"refused_confirm_total"`
	RefusedLinkTotal    uint64 `json:"refused_link_total"`
	BrokenLinkTotal     uint64 `json:"broken_link_total"`
	DeniedMessageTotal  uint64 `json:"denied_message_total"`
	UnsentMessageTotal  uint64 `json:"unsent_message_total"`
	LostLogLineTotal    uint64 `json:"lost_log_line_total"`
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
