// The group commit: write what is staged, sync, and only then answer.
//
// A light load takes one round: write, sync, answer. Under a heavy one the disk would idle while the
// next batch is written, so the sync runs beside the committer, which meanwhile writes the next
// group. That group waits for a sync of its own, begun after its last write.

package hub

import (
	"slices"
	"time"
)

const (
	// commitSpan ends a commit under endless load, so that the monitor and Get have their turns.
	commitSpan = 100 * time.Millisecond
	// A group takes no further batch once it is this large.
	groupBytesMax  = 8 << 20
	groupChunksMax = stagingChunks
)

// group is the chunks that one sync answers.
type group struct {
	chunks []stagedChunk
	// stored and storedBytes leave out duplicates and refusals.
	stored, storedBytes int
	// receipts is where the answer to a PutBatch is put together.
	receipts []Receipt
}

// Commit applies the staged confirmations, stores and syncs the staged chunks, and answers both.
// Run calls it. An error is final.
func (h *Hub) Commit() error {
	h.writing.Lock()
	defer h.writing.Unlock()
	return h.commit()
}

func (h *Hub) commit() error {
	if h.step(h.writeSyncAndAnswer) != nil {
		h.collect(h.staging.take()) // staging is closed by now, so this is the last of it
		for _, g := range []*group{&h.syncing, &h.written} {
			for i := range g.chunks {
				g.chunks[i].receipt = Receipt{ID: g.chunks[i].receipt.ID, Refusal: IO}
			}
			g.answer()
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
		overlap := h.syncing.storedBytes >= h.staging.pileBytes && start < end && len(h.waiting) == 0
		sync := h.ring.Sync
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
	done, err := h.ring.BeginSync()
	for more := true; err == nil && more && h.staging.awaitPile(done); {
		err = h.writeStaged()
		select {
		case <-done:
			more = false
		default:
			more = h.written.storedBytes < groupBytesMax && len(h.written.chunks) < groupChunksMax
		}
	}
	if err != nil {
		return err
	}
	return h.ring.EndSync()
}

// writeStaged takes one batch into h.written.
func (h *Hub) writeStaged() error {
	b := h.staging.take()
	defer h.collect(b)
	h.nowMs = h.ring.ReadClocks()
	// Confirmations go first: they can only mean earlier chunks, and they make room.
	if err := h.applyConfirmations(b); err != nil {
		return err
	}
	for i := range b.chunks {
		c := &b.chunks[i]
		if c.receipt.Refusal == "" {
			if err := h.store(&c.receipt, b.payloads[c.offset:c.end], c.checksum); err != nil {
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

// collect keeps those of a batch who are owed an answer, since the batch will be reused.
func (h *Hub) collect(b *batch) {
	h.written.chunks = append(h.written.chunks, b.chunks...)
	for _, c := range b.confirms {
		if c.durable != nil {
			h.waiting = append(h.waiting, c)
		}
	}
}

func (h *Hub) answerSynced(took time.Duration) {
	g := &h.syncing
	if h.totals.stored += uint64(g.stored); g.stored > 0 && h.options.OnSync != nil {
		h.options.OnSync(took, g.stored, g.storedBytes)
	}
	h.publish() // first, so that the status is never behind an ACK
	g.answer()
	h.board.stepping.begin(h.clock.Elapsed())
	h.delivery.Wake()
}

func (g *group) answer() {
	for i := range g.chunks {
		c := &g.chunks[i]
		if c.to != nil {
			c.to.Answer(c.receipt)
			continue
		}
		g.receipts = append(g.receipts, c.receipt)
		if c.batchTo != nil {
			c.batchTo.AnswerBatch(g.receipts)
			g.receipts = g.receipts[:0]
		}
	}
	*g = group{chunks: slices.Delete(g.chunks, 0, len(g.chunks)), receipts: g.receipts}
}
