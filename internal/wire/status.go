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
	Reason         string `json:"reason"` // evicted, expired or corrupt
	Count          uint64 `json:"count"`
	FirstSeq       uint64 `json:"first_seq"`
	LastSeq        uint64 `json:"last_seq"`
	FirstArrivalNs int64  `json:"first_arrival_ns"`
	LastArrivalNs  int64  `json:"last_arrival_ns"`
}
