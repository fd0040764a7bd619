// The commit: write what is staged, sync, and only then answer.
//
// A light load takes one round: write, sync, answer. Under a heavy one the disk would idle while the
// next chunks are written, so the sync runs beside the committer, which meanwhile writes them. They
// wait for a sync of their own, begun after their last write.

package hub

import (
	"slices"
	"time"

	"slimhub/hub/internal/delivery"
	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
)

const (
	// commitSpan ends a commit under endless load, so that the monitor and Get have their turns.
	commitSpan = 100 * time.Millisecond
	// unansweredBytesMax and unansweredChunksMax bound what is written during one sync, to wait for the next.
	unansweredBytesMax  = 8 << 20
	unansweredChunksMax = stagingChunks
	// expectedChunks is how many ids the store is told of at a time, before they are looked up.
	expectedChunks = 32
)

// unanswered is the chunks that one sync answers.
type unanswered struct {
	chunks []stagedChunk
	// since is when the first of them was staged.
	since time.Duration
	// stored and storedBytes count the chunks that were appended, which leaves out duplicates and refusals.
	stored, storedBytes int
	// receipts is where the answer to a PutBatch is put together.
	receipts []Receipt
}

// intake takes chunks in: put.go stages them, and this file commits them. The writer's lock guards
// written and syncing.
type intake struct {
	options       *Options
	writer        *writer
	store         *store.Store
	clock         vfs.Clock
	board         *board
	levels        *levels
	delivery      *delivery.Delivery
	confirmations *confirmations
	staging       *staging

	// written waits for a sync to begin, and syncing for one to end. Both are empty between steps.
	written, syncing unanswered
}

// commitAll commits until the confirmations that are queued now have been applied.
func (in *intake) commitAll() error {
	for queued := in.confirmations.queue.everAdded(); ; {
		if err := in.commit(); err != nil || in.confirmations.finished >= queued {
			return err
		}
	}
}

// commit applies one slice of the confirmations, and stores what is staged. The caller holds the writer's lock.
func (in *intake) commit() error {
	if in.writer.step(in.writeSyncAndAnswer) != nil {
		in.collect(in.staging.take()) // staging is closed by now, so this is the last of it
		for _, u := range []*unanswered{&in.syncing, &in.written} {
			for i := range u.chunks {
				u.chunks[i].receipt = Receipt{ID: u.chunks[i].receipt.ID, Refusal: IO}
			}
			u.answer()
		}
	}
	return in.confirmations.answer()
}

func (in *intake) writeSyncAndAnswer() error {
	for end := in.clock.Elapsed() + commitSpan; ; {
		if err := in.writeStaged(); err != nil {
			return err
		}
		in.syncing, in.written = in.written, in.syncing
		start := in.clock.Elapsed()
		overlap := in.syncing.storedBytes >= in.staging.overlapBytes && start < end && len(in.confirmations.waiting) == 0
		if err := in.sync(overlap); err != nil {
			return err
		}
		in.answerSynced(in.clock.Elapsed() - start)
		if len(in.written.chunks) > 0 {
			in.board.committing.begin(in.written.since)
		} else {
			in.board.committing.end()
		}
		if !overlap {
			return nil
		}
	}
}

// sync writes further buffers while it waits, if it is to overlap.
func (in *intake) sync(overlap bool) error {
	if !overlap {
		return in.store.Sync()
	}
	done, err := in.store.BeginSync()
	for more := true; err == nil && more && in.staging.awaitOverlap(done); {
		err = in.writeStaged()
		select {
		case <-done:
			more = false
		default:
			more = in.written.storedBytes < unansweredBytesMax && len(in.written.chunks) < unansweredChunksMax
		}
	}
	if err != nil {
		return err
	}
	return in.store.EndSync()
}

// writeStaged takes one buffer into in.written.
func (in *intake) writeStaged() error {
	in.store.ReadClocks()
	// Confirmations go first, since they make room.
	if err := in.confirmations.applySlice(); err != nil {
		return err
	}
	if now := in.clock.Elapsed(); len(in.written.chunks) == 0 {
		in.written.since = now - in.staging.waited.read(now)
	}
	if !in.board.committing.running() {
		in.board.committing.begin(in.written.since)
	}
	b := in.staging.take()
	defer in.collect(b)
	in.store.BeginLookups()
	for i := range b.chunks {
		if i%expectedChunks == 0 {
			in.expect(b.chunks[i:min(i+expectedChunks, len(b.chunks))])
		}
		c := &b.chunks[i]
		if c.receipt.Refusal == "" {
			if err := in.accept(&c.receipt, b.payloads[c.offset:c.end], c.checksum); err != nil {
				return err
			}
		}
		switch {
		case c.receipt.Refusal != "":
			in.board.totals.rejected++
		case c.receipt.Duplicate:
			in.board.totals.duplicate++
		default:
			in.written.stored++
			in.written.storedBytes += int(c.end - c.offset)
		}
	}
	return nil
}

func (in *intake) expect(chunks []stagedChunk) {
	var ids [expectedChunks]ID
	for i := range chunks {
		ids[i] = chunks[i].receipt.ID
	}
	in.store.Expect(ids[:len(chunks)])
}

// accept appends one chunk unless it is a duplicate or there is no room, and fills in its receipt.
func (in *intake) accept(r *Receipt, payload []byte, checksum uint64) (err error) {
	r.Duplicate, r.ArrivalNs, err = in.store.Seen(r.ID)
	if r.Duplicate || err != nil {
		return err
	}
	if in.levels.level == Critical {
		r.Refusal = Full
		return nil
	}
	used := in.store.UsedSegments()
	stamp, err := in.store.Append(r.ID, payload, checksum)
	if err != nil && vfs.Unreadable(err) { // no descriptor is left for the next segment
		r.Refusal = Busy
		return nil
	}
	r.ArrivalNs = stamp.ArrivalNs
	if err != nil || in.store.UsedSegments() == used {
		return err
	}
	return in.levels.keepRoom()
}

// collect keeps the chunks that are owed an answer, since the buffer will be reused.
func (in *intake) collect(b *buffer) { in.written.chunks = append(in.written.chunks, b.chunks...) }

func (in *intake) answerSynced(took time.Duration) {
	u := &in.syncing
	in.board.totals.stored += uint64(u.stored)
	if u.stored > 0 && in.options.OnSync != nil {
		in.options.OnSync(took, u.stored, u.storedBytes)
	}
	in.board.publish() // first, so that the status is never behind an ACK
	in.board.leaveStore()
	u.answer()
	in.board.enterStore()
	in.delivery.Wake()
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
