// The list of losses, as callers see it.

package hub

import "slimhub/hub/internal/store"

// Loss is a run of ACKed chunks that will not be delivered.
type Loss struct {
	// Reason is "evicted", "expired", "corrupt" or "dropped".
	Reason                        string
	Count, FirstSeq, LastSeq      uint64
	FirstArrivalNs, LastArrivalNs int64
	// ID is the blind id in hex, where the loss is of one chunk and its id is known.
	ID string
}

// Losses returns the last 256 losses, oldest first. They are kept across restarts.
func (h *Hub) Losses() []Loss { return lossesOf(h.store.Losses()) }

func lossesOf(stored []store.Loss) []Loss {
	losses := make([]Loss, len(stored))
	for i, l := range stored {
		losses[i] = Loss{
			Reason: l.Reason.String(), Count: l.Count, FirstSeq: l.FirstSeq, LastSeq: l.LastSeq,
			FirstArrivalNs: l.FirstArrivalNs, LastArrivalNs: l.LastArrivalNs, ID: l.HexID(),
		}
	}
	return losses
}
