// A chunk's way through the store: is it a duplicate, where does it go, and when may it leave.

package store

import (
	"math"
	"time"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

// BeginLookups starts a run of calls to Seen that one sync will answer. It makes them open files by
// name again, so that no duplicate is ACKed from a file that has since been deleted.
func (s *Store) BeginLookups() { s.Pending.reader.Close() }

// Expect hints that these ids, a few dozen at most, are the next to be looked up.
func (s *Store) Expect(ids []ID) {
	s.Pending.index.Expect(ids)
	s.acked.Expect(ids)
}

// Seen reports whether id is a duplicate: pending with a copy that was just read back whole, or
// lately confirmed. A copy that cannot be read counts for nothing, so the chunk is stored again.
func (s *Store) Seen(id ID) (duplicate bool, arrivalNs int64, err error) {
	_, stamp, ok, err := s.Pending.Get(id)
	if ok || (err != nil && !vfs.Unreadable(err)) {
		return ok, stamp.ArrivalNs, err
	}
	if s.ackTTL == 0 {
		return false, 0, nil
	}
	confirmedMs, ok := s.acked.ConfirmedAt(id)
	return ok && s.nowMs-confirmedMs < s.ackTTL.Milliseconds(), 0, nil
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
	s.Pending.index.Add(id, group)
	if wasEmpty {
		s.Discards.oldest = stamp
	}
	return stamp, nil
}

func (s *Store) roll() error {
	if s.ring.SpareNeedsFlush() {
		if err := s.Flush(); err != nil {
			return err
		}
	}
	s.Pending.forgetFreed()
	return s.ring.Roll()
}

// Confirm settles the copies of id up to throughSeq, which is a past SyncedSeq, and remembers the id.
// It calls settled for each, and returns their number, also beside an error. That is durable after Flush.
func (s *Store) Confirm(id ID, throughSeq uint64, settled func(seq uint64)) (copies int, err error) {
	copies, err = s.Pending.settleCopies(id, throughSeq, func(e segment.Entry) { settled(e.Seq) })
	if copies > 0 && (err == nil || vfs.Unreadable(err)) {
		if err := s.acked.Add(id, s.nowMs); err != nil {
			return copies, err
		}
	}
	return copies, err
}

// Merge frees at least one segment, if that is still possible once any damage that it meets is given up.
func (s *Store) Merge() error {
	return ReadPastDamage(s.Pending.Salvage, func() error {
		if !s.ring.CanMerge() {
			return nil
		}
		if err := s.Flush(); err != nil {
			return err
		}
		s.Pending.forgetFreed()
		relist, err := s.ring.Merge()
		if err != nil {
			return err
		}
		s.Pending.forgetFreed()
		relist(s.Pending.index.AddAll)
		return nil
	})
}

// BeginSnapshot returns the time after which a snapshot since a Unix millisecond begins, and makes the
// next chunk arrive in another millisecond than the last. All that was appended must be synced.
func (s *Store) BeginSnapshot(sinceMs int64) (afterNs int64) {
	const nsPerMs = int64(time.Millisecond)
	s.ReadClocks()
	s.ring.CloseMillisecond()
	if s.ring.Retracted(sinceMs) {
		sinceMs = -1
	}
	return (min(max(sinceMs, -1), math.MaxInt64/nsPerMs-1)+1)*nsPerMs - 1
}
