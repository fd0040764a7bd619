// A page of what is pending, without payloads: a get on slim/{hub}/sync/pending?after=SEQ;limit=N.
// The parameters are a [Pull]'s, and the one reply is JSON.

package wire

// PendingLimitMax is the most chunks on one page. A larger limit is lowered.
const PendingLimitMax = 1000

// PendingKey is answered with a [PendingPage].
func PendingKey(hub string) string { return root + hub + "/sync/pending" }

// PendingPage lists pending chunks in the order of their arrival.
type PendingPage struct {
	HubID  string `json:"hub_id"`
	RingID string `json:"ring_id"`
	// LastSeq is the newest seq of the ring, which a drop of everything can name.
	LastSeq uint64         `json:"last_seq"`
	Chunks  []PendingChunk `json:"chunks"`
	// More says that another page follows, after the last seq of this one.
	More bool `json:"more"`
}

// PendingChunk is one row of a [PendingPage].
type PendingChunk struct {
	ID        string `json:"id"`
	Size      int    `json:"size"`
	Seq       uint64 `json:"seq"`
	ArrivalNs int64  `json:"arrival_ns"`
	// Repeats is how often the chunk was pushed or leased again since the hub started.
	Repeats int `json:"repeats"`
}
