// Finding a pending chunk by its id: to read it, to confirm it, or to drop it.

package store

import (
	"errors"
	"slices"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

// find returns a pending chunk with this id for which accept returns true. The index only
// suggests groups, where the whole id is compared. A group that cannot be read is the error only if
// no other has the chunk.
func (s *Store) find(id ID, accept func(segment.Entry) (bool, error)) (e segment.Entry, ok bool, unreadable error) {
	s.groups = s.pending.Places(id, s.groups[:0])
	for _, group := range s.groups {
		err := s.readPastDamage(func() (err error) {
			e, ok, err = s.ring.Find(group, id)
			if ok {
				ok, err = accept(e)
			}
			return err
		})
		switch {
		case err == nil && ok:
			return e, true, nil
		case vfs.Unreadable(err):
			unreadable = err
		case err != nil && !errors.Is(err, segment.ErrGone):
			return e, false, err
		}
	}
	return e, false, unreadable
}

// findSound finds a pending chunk with this id whose checksum holds, and reads it into s.payload.
func (s *Store) findSound(id ID) (e segment.Entry, stamp segment.Stamp, ok bool, err error) {
	e, ok, err = s.find(id, func(e segment.Entry) (_ bool, err error) {
		s.payload = slices.Grow(s.payload[:0], e.Size)[:e.Size]
		stamp, err = s.reader.Read(e, s.payload)
		return err == nil, err
	})
	return e, stamp, ok, err
}

// Get returns a copy of the pending chunk with this id.
func (s *Store) Get(id ID) (payload []byte, stamp segment.Stamp, ok bool, err error) {
	_, stamp, ok, err = s.findSound(id)
	if !ok {
		return nil, segment.Stamp{}, false, err
	}
	return slices.Clone(s.payload), stamp, true, nil
}

// settleCopies settles every pending copy of id up to a seq that is durable. There can be several:
// the first could not be read when the id came again, or a crash undid its confirmation.
func (s *Store) settleCopies(id ID, throughSeq uint64, settled func(segment.Entry)) error {
	for {
		e, ok, err := s.find(id, func(e segment.Entry) (bool, error) { return e.Seq <= throughSeq, nil })
		if !ok {
			return err
		}
		s.settle(e)
		settled(e)
	}
}

func (s *Store) settle(e segment.Entry) {
	s.pending.Remove(e.ID, s.ring.Group(e))
	s.ring.Settle(e)
}

// InRingOrder returns ids in the order of their groups on disk, so that looking up a shuffled mass of
// them reads each part of a directory once.
func (s *Store) InRingOrder(ids []ID) []ID {
	keys := make([]uint64, len(ids)) // a group in the upper half, and a position in ids in the lower
	for i, id := range ids {
		keys[i] = uint64(i)
		s.groups = s.pending.Places(id, s.groups[:0])
		if len(s.groups) > 0 {
			keys[i] |= uint64(s.groups[0]) << 32
		}
	}
	slices.Sort(keys)
	ordered := make([]ID, len(ids))
	for i, key := range keys {
		ordered[i] = ids[uint32(key)]
	}
	return ordered
}

// Confirm settles the copies of id up to throughSeq, which is a past SyncedSeq, and remembers the id.
// It calls settled for each, and returns their number, also beside an error. That is durable after Flush.
func (s *Store) Confirm(id ID, throughSeq uint64, settled func(seq uint64)) (copies int, err error) {
	err = s.settleCopies(id, throughSeq, func(e segment.Entry) {
		copies++
		settled(e.Seq)
	})
	if copies > 0 && (err == nil || vfs.Unreadable(err)) {
		if err := s.acked.Add(id, s.nowMs); err != nil {
			return copies, err
		}
	}
	return copies, err
}

// Drop gives up the pending chunks with these ids, and calls dropped for each. It returns the ids that
// were not pending. An id that cannot be looked up ends it early. The drop is durable after Flush.
func (s *Store) Drop(ids []ID, dropped func(seq uint64)) (unknown []ID, err error) {
	var all segment.Loss
	defer func() { s.lose(Loss{Reason: Dropped, Loss: all}) }()
	for _, id := range ids {
		known := false
		err := s.settleCopies(id, s.ring.SyncedSeq(), func(e segment.Entry) {
			known = true
			dropped(e.Seq)
			if len(ids) <= namedDropsMax {
				s.lose(Loss{Reason: Dropped, Loss: s.lossOf(e), ID: &id})
			} else {
				all.Extend(s.lossOf(e))
			}
		})
		if err != nil {
			return unknown, err
		}
		if !known {
			unknown = append(unknown, id)
		}
	}
	return unknown, nil
}

// lossOf describes a chunk that is given up whether or not its record can be read.
func (s *Store) lossOf(e segment.Entry) segment.Loss {
	if stamp, err := s.reader.Stamp(e); err == nil {
		return segment.LossOf(stamp)
	}
	loss, _ := s.ring.Bounds(e)
	return loss
}
