// The bounded queue between the front ends and the committer. Callers fill one buffer while the
// committer writes the other.

package hub

import (
	"sync"
	"sync/atomic"
	"time"

	"slimhub/internal/vfs"
	"slimhub/internal/wakeup"
)

const (
	// stagingBytes is each buffer's room for payloads, unless the largest chunk needs more.
	stagingBytes = 1 << 20
	// runningFullBytes is where a buffer counts as full while Run empties them. Small chunks then leave
	// the rest of it out of memory.
	runningFullBytes = 2 * overlapBytesMax
	// stagingChunks is the most chunks in one buffer.
	stagingChunks = 4096
	// batchSpareBytes is how much a PutBatch may hold beside the largest chunk.
	batchSpareBytes = 256 << 10
	// overlapBytesMax is the most that must be staged before it is written during a sync.
	overlapBytesMax = 256 << 10
	// stagingWaitLimit is how long callers wait for a committer that takes nothing.
	stagingWaitLimit = time.Second
)

type stagedChunk struct {
	receipt Receipt
	// to is set for a chunk that came alone, and batchTo for the last one of a PutBatch.
	to       Answerer
	batchTo  BatchAnswerer
	checksum uint64
	// offset and end say where the payload lies in its buffer.
	offset, end int32
}

type buffer struct {
	payloads vfs.Memory
	used     int
	chunks   []stagedChunk
}

type staging struct {
	// filled has a token whenever the committer has work.
	filled chan struct{}
	// worthOverlap gets a token as the payloads reach overlapBytes, which is enough to write during a sync.
	worthOverlap chan struct{}
	overlapBytes int
	clock        vfs.Clock
	// waited runs from when something is staged until the committer takes it.
	waited stopwatch
	// running is set by Run. A program that calls Commit itself may fill a whole buffer first.
	running atomic.Bool

	mu      sync.Mutex
	swapped sync.Cond
	// filling is the callers' buffer, and spare the committer's.
	filling, spare *buffer
	// timedOut is set when a caller has waited out the limit, and until the next swap.
	timedOut bool
	// waitTimer runs, and waiting is set, from the first caller who has to wait until the next swap.
	waitTimer *time.Timer
	waiting   bool
	// closedFor is the answer to every caller once the hub is stopping.
	closedFor Refusal
}

func newStaging(roomBytes, segmentBytes int64, clock vfs.Clock) (*staging, error) {
	s := &staging{clock: clock, filled: make(chan struct{}, 1), worthOverlap: make(chan struct{}, 1), filling: &buffer{}, spare: &buffer{}}
	s.overlapBytes = int(min(overlapBytesMax, segmentBytes/8))
	s.swapped.L = &s.mu
	s.waitTimer = time.AfterFunc(time.Hour, s.timeOut)
	s.waitTimer.Stop()
	for _, b := range []*buffer{s.filling, s.spare} {
		var err error
		b.payloads, err = vfs.NewMemory(int(roomBytes))
		if err != nil {
			s.free()
			return nil, err
		}
	}
	return s, nil
}

// wait holds the caller, who holds mu, until the next swap, which makes TCP push back on senders.
// It gives up once the committer has taken nothing for stagingWaitLimit.
func (s *staging) wait() Refusal {
	if s.timedOut {
		return Busy
	}
	if !s.waiting {
		s.waiting = true
		s.waitTimer.Reset(stagingWaitLimit)
	}
	s.swapped.Wait()
	return s.closedFor
}

func (s *staging) timeOut() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.timedOut = s.waiting
	s.swapped.Broadcast()
}

// fits reports whether there is room for these chunks now. The caller holds mu.
func (s *staging) fits(chunks, payloadBytes int) bool {
	b := s.filling
	if b.used >= runningFullBytes && s.running.Load() {
		return false
	}
	return b.used+payloadBytes <= len(b.payloads) && len(b.chunks)+chunks <= stagingChunks
}

// addChunks stages all of the chunks or none, so that one sync answers them. payloadBytes is the
// size of those that are not refused already. Either to is set, for a lone chunk, or batchTo.
func (s *staging) addChunks(chunks []BatchChunk, payloadBytes int, to Answerer, batchTo BatchAnswerer) Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	refusal := s.closedFor
	for refusal == "" && !s.fits(len(chunks), payloadBytes) {
		refusal = s.wait()
	}
	if refusal != "" {
		return refusal
	}
	s.announce()
	b := s.filling
	if b.used < s.overlapBytes && b.used+payloadBytes >= s.overlapBytes {
		wakeup.Send(s.worthOverlap)
	}
	for i := range chunks {
		c, offset := &chunks[i], b.used
		if c.refusal == "" {
			b.used += copy(b.payloads[offset:], c.Payload)
		}
		b.chunks = append(b.chunks, stagedChunk{receipt: Receipt{ID: c.ID, Refusal: c.refusal}, to: to, checksum: c.checksum, offset: int32(offset), end: int32(b.used)})
	}
	b.chunks[len(b.chunks)-1].batchTo = batchTo
	return ""
}

// announce tells the committer of the first work in an empty buffer. The caller holds mu, and adds it.
func (s *staging) announce() {
	if len(s.filling.chunks) == 0 {
		s.waited.begin(s.clock.Elapsed())
		wakeup.Send(s.filled)
	}
}

// awaitOverlap reports whether overlapBytes are staged, waiting for that until done is closed.
func (s *staging) awaitOverlap(done <-chan struct{}) bool {
	for {
		s.mu.Lock()
		worthOverlap := s.filling.used >= s.overlapBytes
		s.mu.Unlock()
		if worthOverlap {
			return true
		}
		select {
		case <-s.worthOverlap:
		case <-done:
			return false
		}
	}
}

// take swaps the buffers. The returned one is the committer's until it takes again.
func (s *staging) take() *buffer {
	done := s.spare
	clear(done.chunks) // lets go of the answerers
	done.used, done.chunks = 0, done.chunks[:0]

	s.mu.Lock()
	defer s.mu.Unlock()
	s.filling, s.spare = done, s.filling
	s.waited.end()
	if s.waiting {
		s.timedOut, s.waiting = false, false
		s.waitTimer.Stop()
		s.swapped.Broadcast()
	}
	return s.spare
}

// close refuses every later caller, for the first reason given, and wakes the committer.
func (s *staging) close(reason Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closedFor == "" {
		s.closedFor = reason
	}
	s.swapped.Broadcast()
	wakeup.Send(s.filled)
}

func (s *staging) closed() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.closedFor != ""
}

func (s *staging) free() {
	s.close(Busy)
	s.filling.payloads.Free()
	s.spare.payloads.Free()
}
