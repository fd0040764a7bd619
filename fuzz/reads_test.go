// The simulation's failed reads: outages of any length, failed opens, and blocks that stay unreadable.

package fuzz

import (
	"errors"
	"slices"
	"syscall"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/sim"
)

// changeReadFaults now and then begins a fault, or ends them all.
func (s *simulation) changeReadFaults(oneIn int) {
	r := s.random
	if !s.failsReads || r.IntN(oneIn) > 0 {
		return
	}
	length := pick(r, 1, 2, 3, 10, 100, sim.Forever)
	switch r.IntN(5) {
	case 0:
		s.disk.FailReads(r.IntN(pick(r, 4, 90)), length)
	case 1:
		s.disk.FailOpens(r.IntN(pick(r, 2, 45)), length)
	case 2:
		if names, _ := s.disk.List(); len(names) > 0 {
			name := pick(r, names...)
			s.disk.BreakBlock(name, r.IntN(1+len(s.disk.Contents(name))))
		}
	default:
		s.disk.FailReads(0, 0)
		s.disk.FailOpens(0, 0)
	}
}

func failedRead(err error) bool { return vfs.Unreadable(err) || errors.Is(err, syscall.EMFILE) }

// requestError returns what stopped the hub. A failed read must fail only that request.
func (s *simulation) requestError(err error) error {
	if !failedRead(err) {
		return err
	}
	s.seen["a request failed on a read"]++
	if s.hub.Status().Stopped {
		violate("a failed read stopped the hub: %v", err)
	}
	return nil
}

// pull reads as a consumer would, with the faults in force. It may leave out only what it could not read.
func (s *simulation) pull() {
	errorsBefore := s.hub.Status().ReadErrors
	var got, want []uint64
	for chunk, err := range s.hub.Pending(0) {
		if err == nil {
			s.delivered(chunk)
			got = append(got, chunk.Seq)
		} else if s.requestError(err) != nil {
			violate("a pull: %v", err)
		}
	}
	for _, c := range s.chunks {
		if c.fate == mustBePending {
			want = append(want, c.Seq)
		}
	}
	if !slices.IsSorted(got) || (s.hub.Status().ReadErrors == errorsBefore && !slices.Equal(got, want)) {
		violate("a pull gave seqs %v, not %v", got, want)
	}
}
