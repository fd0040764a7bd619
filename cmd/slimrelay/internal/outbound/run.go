// A run whose pieces are numbered from 0. A follower numbers its own, by bytes.

package outbound

import (
	"cmp"
	"context"
	"crypto/rand"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/cmd/slimrelay/internal/ranges"
)

// A Run is one transfer, or a stream from a sender's start to its exit.
type Run struct {
	*Outlet
	// DataBytesMax is how much data fits a piece.
	DataBytesMax int
	// Next is the number of the next piece.
	Next uint64

	id        format.RunID
	name      string
	startedNs int64
	sequel    format.Sequel
	acked     ranges.Set
}

// NewRun begins a run.
func (o *Outlet) NewRun(name string, startedNs int64, sequel format.Sequel) *Run {
	r := &Run{Outlet: o, DataBytesMax: format.DataBytesMax(name), name: name, startedNs: startedNs, sequel: sequel}
	_, _ = rand.Read(r.id[:]) // documented never to fail
	return r
}

// Send sends the next piece, and fills in the fields of header that describe the run. The piece is safe only after Flush.
func (r *Run) Send(ctx context.Context, header format.Header, data []byte) error {
	piece, number := format.Piece{Header: header, Name: r.name, Sequel: r.sequel, Data: data}, r.Next
	piece.Run, piece.StartedNs, piece.Number = r.id, r.startedNs, number
	r.mu.Lock()
	piece.AckedBelow = r.acked.FirstMissing(0)
	r.mu.Unlock()
	r.Next++
	err := r.Outlet.Send(ctx, &piece, func(err error) {
		if err == nil {
			r.acked.Add(number, number+1)
		}
	})
	return cmp.Or(err, r.Refusal())
}
