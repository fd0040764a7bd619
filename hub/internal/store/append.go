// Taking chunks in: is it a duplicate, where does it go, and when is it durable.

package store

import (
	"math"
	"time"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

// BeginLookups starts a run of calls to Seen that one sync will answer. It makes them open files by
// name again, so that no duplicate is ACKed from a file that has since been deleted.
func (s *Store) BeginLookups() { s.reader.Close() }

// Seen reports whether id is a duplicate: pending with a copy that was just read back whole, or
// lately confirmed. A copy that cannot be read counts for nothing, so the chunk is stored again.
func (s *Store) Seen(id ID) (duplicate bool, arrivalNs int64, err error) {
	_, stamp, ok, err := s.findSound(id)
	if ok || (err != nil && !vfs.Unreadable(err)) {
		return ok, stamp.ArrivalNs, err
	}
	if s.options.AckTTL == 0 {
		return false, 0, nil
	}
	confirmedMs, ok := s.acked.ConfirmedAt(id)
	return ok && s.nowMs-confirmedMs < s.options.AckTTL.Milliseconds(), 0, nil
}

// Append stores a chunk, which is durable after the next sync. It needs a free segment.
func (s *Store) Append(id ID, payload []byte, checksum uint64) (segment.Stamp, error) {
	if !s.ring.Fits(len(payload)) {
		if err := s.roll(); err != nil {
			return segment.Stamp{}, err
		}
	}
	wasEmpty := s.ring.UsedSegments() == 0
	stamp, group, err := s.ring.Append(id, payload, checksum)
	if err != nil {
		return segment.Stamp{}, err
	}
	s.pending.Add(id, group)
	if wasEmpty {
		s.oldest = stamp
	}
	return stamp, nil
}

func (s *Store) roll() error {
	if s.ring.SpareNeedsFlush() {
		if err := s.Flush(); err != nil {
			return err
		}
	}
	s.forgetFreed()
	return s.ring.Roll()
}

// forgetFreed drops the index's hints into segments that are about to be reused.
func (s *Store) forgetFreed() {
	groups := s.ring.TakeVacated()
	if groups != nil {
		s.pending.RemovePlaces(groups)
	}
}

// Sync makes every appended chunk durable, and checks that the next start would find it.
func (s *Store) Sync() error { return s.ring.Sync() }

// BeginSync starts a Sync of what has been appended so far, and lets appending go on. The channel is
// closed when EndSync would not wait.
func (s *Store) BeginSync() (done <-chan struct{}, err error) { return s.ring.BeginSync() }

// EndSync completes the Sync that BeginSync started.
func (s *Store) EndSync() error { return s.ring.EndSync() }

// SyncedSeq returns a seq that no durable chunk is above. Any goroutine may ask.
func (s *Store) SyncedSeq() uint64 { return s.ring.SyncedSeq() }

// BeginSnapshot returns the span of the durable chunks that came after a Unix millisecond, and makes
// the next chunk arrive in another one than they did. All that was appended must be synced.
func (s *Store) BeginSnapshot(sinceMs int64) Span {
	const nsPerMs = int64(time.Millisecond)
	s.ring.CloseMillisecond()
	if s.ring.Retracted(sinceMs) {
		sinceMs = -1
	}
	return Span{ThroughSeq: s.ring.SyncedSeq(), AfterNs: (min(max(sinceMs, -1), math.MaxInt64/nsPerMs-1)+1)*nsPerMs - 1}
}
