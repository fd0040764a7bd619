// The commit: write what is staged, sync, and only then answer.
//
// A light load takes one round: write, sync, answer. Under a heavy one the disk would idle while the
// next chunks are written, so the sync runs beside the committer, which meanwhile writes them. They
// wait for a sync of their own, begun after their last write.

package hub

import (
	"slices"
	"time"

	"slimhub/internal/vfs"
)

const (
	// commitSpan ends a commit under endless load, so that the monitor and Get have their turns.
	commitSpan = 100 * time.Millisecond
	// No further buffer is written during a sync once this much waits for the next.
	unansweredBytesMax  = 8 << 20
	unansweredChunksMax = stagingChunks
)

// unanswered is the chunks that one sync answers.
type unanswered struct {
	chunks []stagedChunk
	// stored and storedBytes leave out duplicates and refusals.
	stored, storedBytes int
	// receipts is where the answer to a PutBatch is put together.
	receipts []Receipt
}

// Commit applies the staged confirmations, stores and syncs the staged chunks, and answers both.
// An error is final.
func (h *Hub) Commit() error {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.commitAll()
}

// commitAll commits until the confirmations that are queued now have been applied.
func (h *Hub) commitAll() error {
	for queued := h.confirms.added.Load(); ; {
		if err := h.commit(); err != nil || h.confirms.finished.Load() >= queued {
			return err
		}
	}
}

// commitOnce is Commit for Run, which comes back for the next slice of confirmations.
func (h *Hub) commitOnce() error {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.commit()
}

func (h *Hub) commit() error {
	if h.step(h.writeSyncAndAnswer) != nil {
		h.collect(h.staging.take()) // staging is closed by now, so this is the last of it
		for _, u := range []*unanswered{&h.syncing, &h.written} {
			for i := range u.chunks {
				u.chunks[i].receipt = Receipt{ID: u.chunks[i].receipt.ID, Refusal: IO}
			}
			u.answer()
		}
	}
	return h.answerConfirmations()
}

func (h *Hub) writeSyncAndAnswer() error {
	for end := h.clock.Elapsed() + commitSpan; ; {
		if err := h.writeStaged(); err != nil {
			return err
		}
		h.syncing, h.written = h.written, h.syncing
		start := h.clock.Elapsed()
		overlap := h.syncing.storedBytes >= h.staging.overlapBytes && start < end && len(h.waiting) == 0
		sync := h.store.Sync
		if overlap {
			sync = h.syncWhileWriting
		}
		if err := sync(); err != nil {
			return err
		}
		h.answerSynced(h.clock.Elapsed() - start)
		if !overlap {
			return nil
		}
	}
}

func (h *Hub) syncWhileWriting() error {
	done, err := h.store.BeginSync()
	for more := true; err == nil && more && h.staging.awaitOverlap(done); {
		err = h.writeStaged()
		select {
		case <-done:
			more = false
		default:
			more = h.written.storedBytes < unansweredBytesMax && len(h.written.chunks) < unansweredChunksMax
		}
	}
	if err != nil {
		return err
	}
	return h.store.EndSync()
}

// writeStaged takes one buffer into h.written.
func (h *Hub) writeStaged() error {
	h.nowMs = h.store.ReadClocks()
	// Confirmations go first, since they make room.
	if err := h.applyConfirmations(); err != nil {
		return err
	}
	b := h.staging.take()
	defer h.collect(b)
	h.store.BeginLookups()
	for i := range b.chunks {
		c := &b.chunks[i]
		if c.receipt.Refusal == "" {
			if err := h.accept(&c.receipt, b.payloads[c.offset:c.end], c.checksum); err != nil {
				return err
			}
		}
		switch {
		case c.receipt.Refusal != "":
			h.totals.rejected++
		case c.receipt.Duplicate:
			h.totals.duplicate++
		default:
			h.written.stored++
			h.written.storedBytes += int(c.end - c.offset)
		}
	}
	return nil
}

// accept appends one chunk unless it is a duplicate or there is no room, and fills in its receipt.
func (h *Hub) accept(r *Receipt, payload []byte, checksum uint64) (err error) {
	r.Duplicate, r.ArrivalNs, err = h.store.Seen(r.ID)
	if r.Duplicate || err != nil {
		return err
	}
	if h.levels.level == Critical {
		r.Refusal = Full
		return nil
	}
	used := h.store.UsedSegments()
	stamp, err := h.store.Append(r.ID, payload, checksum)
	if err != nil && vfs.Unreadable(err) { // no descriptor is left for the next segment
		r.Refusal = Busy
		return nil
	}
	r.ArrivalNs = stamp.ArrivalNs
	if err != nil || h.store.UsedSegments() == used {
		return err
	}
	return h.keepRoom()
}

// collect keeps the chunks that are owed an answer, since the buffer will be reused.
func (h *Hub) collect(b *buffer) { h.written.chunks = append(h.written.chunks, b.chunks...) }

func (h *Hub) answerSynced(took time.Duration) {
	u := &h.syncing
	h.totals.stored += uint64(u.stored)
	if u.stored > 0 && h.options.OnSync != nil {
		h.options.OnSync(took, u.stored, u.storedBytes)
	}
	h.publish() // first, so that the status is never behind an ACK
	h.offDisk.begin(h.clock.Elapsed())
	u.answer()
	h.offDisk.end()
	h.stepping.begin(h.clock.Elapsed())
	h.delivery.Wake()
}

func (u *unanswered) answer() {
	for i := range u.chunks {
		c := &u.chunks[i]
		if c.to != nil {
			c.to.Answer(c.receipt)
			continue
		}
		u.receipts = append(u.receipts, c.receipt)
		if c.batchTo != nil {
			c.batchTo.AnswerBatch(u.receipts)
			u.receipts = u.receipts[:0]
		}
	}
	*u = unanswered{chunks: slices.Delete(u.chunks, 0, len(u.chunks)), receipts: u.receipts}
}
