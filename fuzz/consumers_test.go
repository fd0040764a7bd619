// The simulation's consumers and operator: pushes, takes and drops.

package fuzz

import (
	"slices"

	"slimhub/hub"
)

func (s *simulation) deliver() error {
	if s.random.IntN(4) == 0 {
		s.hub.Replay()
	}
	for to := (&taker{simulation: s}); ; {
		if sent, err := s.hub.Deliver(to.note); !sent {
			if s.random.IntN(4) == 0 {
				s.hub.Postpone(to.seqs)
			}
			return s.requestError(err)
		}
	}
}

// wentOut checks a chunk that was pushed or taken. A lease keeps it from everybody else.
func (s *simulation) wentOut(chunk hub.Chunk) {
	s.delivered(chunk)
	if s.now < s.leasedUntil[chunk.Seq] {
		violate("seq %d went out while it was leased", chunk.Seq)
	}
}

type taker struct {
	*simulation
	room []byte
	seqs []uint64
	ids  []hub.ID
}

func (t *taker) Room(size int) []byte {
	t.room = make([]byte, size)
	return t.room
}

func (t *taker) note(chunk hub.Chunk) {
	t.wentOut(chunk)
	t.seqs, t.ids = append(t.seqs, chunk.Seq), append(t.ids, chunk.ID)
}

func (t *taker) Add(chunk hub.Chunk) {
	t.note(chunk)
	t.leasedUntil[chunk.Seq] = t.now + t.options.RedeliverAfter
	t.seen["a chunk was taken"]++
}

func (s *simulation) take() error {
	to, limit := &taker{simulation: s}, hub.TakeLimit{Chunks: 1 + s.random.IntN(8), Bytes: pick(s.random, 1, 5000, 1<<20)}
	release, err := s.hub.Take(limit, to)
	if len(to.seqs) > limit.Chunks || (release == nil) != (len(to.seqs) == 0) {
		violate("a take of up to %d chunks got %d", limit.Chunks, len(to.seqs))
	}
	if release != nil && s.random.IntN(4) == 0 {
		release()
		for _, seq := range to.seqs {
			delete(s.leasedUntil, seq)
		}
	}
	return s.requestError(err)
}

// drop gives up a few chunks by id, or the oldest few. Once it has answered, they must stay gone.
func (s *simulation) drop() (err error) {
	if len(s.chunks) == 0 {
		return nil
	}
	var asked func(*stored) bool
	if s.random.IntN(3) == 0 {
		throughSeq := s.chunks[s.random.IntN(min(len(s.chunks), 6))].Seq
		asked = func(c *stored) bool { return c.Seq <= throughSeq }
		_, err = s.hub.DropThrough(s.ringID, throughSeq)
	} else {
		ids := make([]hub.ID, pick(s.random, 1, 3, 17))
		for i := range ids {
			ids[i] = pick(s.random, s.chunks...).ID
		}
		asked = func(c *stored) bool { return slices.Contains(ids, c.ID) }
		_, _, err = s.hub.Drop(ids)
	}
	for _, c := range s.chunks {
		c.dropAsked = asked(c)
	}
	if err := s.requestError(err); err != nil {
		return err
	}
	s.check()
	if err == nil && slices.ContainsFunc(s.chunks, func(c *stored) bool { return asked(c) && c.fate == mustBePending }) {
		violate("a dropped chunk is still pending")
	}
	s.flushed()
	s.seen["a drop"]++
	return nil
}

// checkLiveness ends all faults, and requires every pending chunk to go out, by push or by take, with
// no replay to help it. The consumer confirms each. One last read may fail as it first does so.
func (s *simulation) checkLiveness(byTake bool) error {
	s.disk.FailChange(0, nil)
	s.disk.FailReads(0, 0)
	s.disk.FailOpens(0, 0)
	s.disk.MendBlocks()
	lastFault := s.failsReads
	// Leases end after one timeout, the longest pause is seven, and a late confirmation adds one.
	for timeouts := 0; s.hub.Status().PendingChunks > 0; {
		to := &taker{simulation: s}
		var err error
		if byTake {
			_, err = s.hub.Take(hub.TakeLimit{Chunks: 100, Bytes: 1 << 20}, to)
		}
		for sent := !byTake; sent; {
			sent, err = s.hub.Deliver(to.note)
		}
		if err != nil {
			violate("delivery failed on a sound disk: %v", err)
		}
		if to.ids != nil {
			s.hub.Confirm(to.ids, nil)
			s.confirm(to.ids)
			if lastFault {
				s.disk.FailReads(s.random.IntN(3), 2) // through the page cache, and past it
			}
			if err := s.hub.Commit(); err != nil {
				return err
			}
			if lastFault {
				lastFault = false
				s.disk.FailReads(0, 0)
				s.allowForFailedReads(to.ids, nil)
				s.check()
			}
			continue
		}
		if timeouts++; timeouts > 10 {
			violate("liveness: %d chunks are pending, and never go out (by take: %v)", s.hub.Status().PendingChunks, byTake)
		}
		s.clock.Advance(s.options.RedeliverAfter) // with no tick, so that expiry hides nothing
		s.now += s.options.RedeliverAfter
	}
	s.check()
	s.seen[map[bool]string{false: "all were pushed", true: "all were taken"}[byTake]]++
	return nil
}
