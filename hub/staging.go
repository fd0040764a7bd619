// The bounded queue between the front ends and the committer. Callers fill one batch while the
// committer writes the other.

package hub

import (
	"sync"
	"sync/atomic"
	"time"

	"slimhub/internal/vfs"
)

const (
	// stagingBytes is each batch's room for payloads, unless the largest chunk needs more.
	stagingBytes  = 1 << 20
	stagingChunks = 4096
	// batchSpareBytes is how much a PutBatch may hold beside the largest chunk.
	batchSpareBytes = 256 << 10
	pileBytesMax    = 256 << 10
	// confirmIDsMax is the most ids that one Confirm takes.
	confirmIDsMax    = 65536
	stagingConfirms  = 4096
	stagingWaitLimit = time.Second
)

type stagedChunk struct {
	receipt Receipt
	// to is set for a chunk that came alone, and batchTo for the last one of a PutBatch.
	to          Answerer
	batchTo     BatchAnswerer
	checksum    uint64
	offset, end int32
}

type stagedConfirm struct {
	ids     int
	durable func(Confirmation, error)
	result  Confirmation
}

type batch struct {
	payloads vfs.Memory
	used     int
	chunks   []stagedChunk
	ids      []ID
	confirms []stagedConfirm
}

type staging struct {
	// filled has a token whenever the committer has work.
	filled chan struct{}
	// piled gets one as the payloads reach pileBytes: enough to be worth writing during a sync.
	piled     chan struct{}
	pileBytes int
	clock     vfs.Clock
	// waited runs from when something is staged until the committer takes it.
	waited   stopwatch
	isClosed atomic.Bool

	mu      sync.Mutex
	swapped sync.Cond
	filling *batch
	spare   *batch // the committer's
	// jammed is set when a caller has waited out the limit, and until the next swap.
	jammed   bool
	jamTimer *time.Timer
	waiting  bool
	// closedFor is the answer to every caller once the hub is stopping.
	closedFor Refusal
}

func newStaging(roomBytes, segmentBytes int64, clock vfs.Clock) (*staging, error) {
	s := &staging{clock: clock, filled: make(chan struct{}, 1), piled: make(chan struct{}, 1), filling: &batch{}, spare: &batch{}}
	s.pileBytes = int(min(pileBytesMax, segmentBytes/8))
	s.swapped.L = &s.mu
	s.jamTimer = time.AfterFunc(time.Hour, s.jam)
	s.jamTimer.Stop()
	for _, b := range []*batch{s.filling, s.spare} {
		var err error
		if b.payloads, err = vfs.NewMemory(int(roomBytes)); err != nil {
			s.free()
			return nil, err
		}
	}
	return s, nil
}

// wait holds the caller, who holds mu, until the next swap, which makes TCP push back on senders.
// It gives up once the committer has taken nothing for stagingWaitLimit.
func (s *staging) wait() Refusal {
	if s.jammed {
		return Busy
	}
	if !s.waiting {
		s.waiting = true
		s.jamTimer.Reset(stagingWaitLimit)
	}
	s.swapped.Wait()
	return s.closedFor
}

func (s *staging) jam() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.jammed = s.waiting
	s.swapped.Broadcast()
}

// addChunks stages all of the chunks or none, so that one sync answers them. payloadBytes is the
// size of those that are not refused already. Either to is set, for a lone chunk, or batchTo.
func (s *staging) addChunks(chunks []BatchChunk, payloadBytes int, to Answerer, batchTo BatchAnswerer) Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	refusal := s.closedFor
	for refusal == "" && (s.filling.used+payloadBytes > len(s.filling.payloads) || len(s.filling.chunks)+len(chunks) > stagingChunks) {
		refusal = s.wait()
	}
	if refusal != "" {
		return refusal
	}
	s.announce()
	b := s.filling
	if b.used < s.pileBytes && b.used+payloadBytes >= s.pileBytes {
		signal(s.piled)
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
	if len(s.filling.chunks) == 0 && len(s.filling.confirms) == 0 {
		s.waited.begin(s.clock.Elapsed())
		signal(s.filled)
	}
}

// awaitPile reports whether a pile is staged, waiting for one until done is closed.
func (s *staging) awaitPile(done <-chan struct{}) bool {
	for {
		s.mu.Lock()
		piled := s.filling.used >= s.pileBytes
		s.mu.Unlock()
		if piled {
			return true
		}
		select {
		case <-s.piled:
		case <-done:
			return false
		}
	}
}

func (s *staging) addConfirm(ids []ID, durable func(Confirmation, error)) Refusal {
	s.mu.Lock()
	defer s.mu.Unlock()
	refusal := s.closedFor
	for refusal == "" && (len(s.filling.ids)+len(ids) > confirmIDsMax || len(s.filling.confirms) == stagingConfirms) {
		refusal = s.wait()
	}
	if refusal != "" {
		return refusal
	}
	s.announce()
	b := s.filling
	b.ids = append(b.ids, ids...)
	b.confirms = append(b.confirms, stagedConfirm{ids: len(ids), durable: durable})
	return ""
}

// take swaps the batches. The returned one is the committer's until it takes again.
func (s *staging) take() *batch {
	done := s.spare
	clear(done.chunks) // lets go of the answerers
	clear(done.confirms)
	done.used, done.chunks, done.ids, done.confirms = 0, done.chunks[:0], done.ids[:0], done.confirms[:0]

	s.mu.Lock()
	defer s.mu.Unlock()
	s.filling, s.spare = done, s.filling
	s.waited.end()
	if s.waiting {
		s.jammed, s.waiting = false, false
		s.jamTimer.Stop()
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
		s.isClosed.Store(true)
	}
	s.swapped.Broadcast()
	signal(s.filled)
}

func (s *staging) closed() bool { return s.isClosed.Load() }

func (s *staging) free() {
	s.close(Busy)
	s.filling.payloads.Free()
	s.spare.payloads.Free()
}

// signal leaves a token in a channel of capacity one.
func signal(wake chan struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
