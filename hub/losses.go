// Counting, logging and keeping every loss. The file is a twin whose body is a list of entries:
//
//	| reason, 1 byte | count | first seq | last seq | first arrival | last arrival |

package hub

import (
	"encoding/binary"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/segment"
)

const (
	lossesMax     = 256
	lossCellBytes = 3 * cell.BlockBytes
	// expiryRun is how long a trickle of expiries adds to one entry, so that it cannot flush the rest.
	expiryRun = time.Minute
)

// Loss is a run of ACKed chunks that will not be delivered.
type Loss struct {
	// Reason is "evicted", "expired", "corrupt" or "dropped".
	Reason                        string
	Count, FirstSeq, LastSeq      uint64
	FirstArrivalNs, LastArrivalNs int64
	// ID is the blind id in hex, where the loss is of one chunk and its id is known.
	ID string
}

type reason uint8

const (
	evicted reason = iota
	expired
	corrupt
	dropped
	reasons
)

func (r reason) String() string {
	return [reasons]string{"evicted", "expired", "corrupt", "dropped"}[r]
}

type lossEntry struct {
	Reason reason
	segment.Loss
}

type lossLog struct {
	file    vfs.File
	twin    cell.Twin
	ringID  ID
	entries []lossEntry
	dirty   bool
	// runEnd is when the last entry stops taking more expiries.
	runEnd time.Duration
}

// Losses returns the last 256 losses, oldest first. They are kept across restarts.
func (h *Hub) Losses() []Loss {
	h.board.mu.Lock()
	defer h.board.mu.Unlock()
	return slices.Clone(h.board.losses)
}

func (h *Hub) lose(why reason, loss segment.Loss) {
	if loss.Count == 0 {
		return
	}
	h.totals.lost[why] += loss.Count
	if why == evicted || why == expired { // these always take the oldest
		h.delivery.LostThrough(loss.LastSeq)
	}
	if h.losses.add(why, loss, h.clock.Elapsed()) {
		h.log.Warn("pending chunks were lost", "reason", why.String(), "chunks", loss.Count, "first_seq", loss.FirstSeq, "last_seq", loss.LastSeq,
			"since_start", h.totals.lost[why])
	}
	h.board.setLosses(h.losses.list())
}

// add reports whether the loss began a new entry.
func (l *lossLog) add(why reason, loss segment.Loss, now time.Duration) bool {
	l.dirty = true
	if last := len(l.entries) - 1; why == expired && now < l.runEnd && l.entries[last].Reason == expired {
		l.entries[last].Extend(loss)
		return false
	}
	l.entries, l.runEnd = append(l.entries, lossEntry{Reason: why, Loss: loss}), now+expiryRun
	l.entries = slices.Delete(l.entries, 0, max(len(l.entries)-lossesMax, 0))
	return true
}

func (l *lossLog) list() []Loss {
	list := make([]Loss, len(l.entries))
	for i, e := range l.entries {
		list[i] = Loss{Reason: e.Reason.String(), Count: e.Count, FirstSeq: e.FirstSeq, LastSeq: e.LastSeq, FirstArrivalNs: e.FirstArrivalNs, LastArrivalNs: e.LastArrivalNs}
	}
	return list
}

// readLossLog changes nothing. A log that cannot be read is empty, and dirty.
func readLossLog(disk vfs.Disk, ringID ID, mode vfs.Mode) (*lossLog, error) {
	file, err := disk.Open(cell.LossesFile, mode)
	if err != nil {
		return nil, err
	}
	l := &lossLog{file: file, ringID: ringID, twin: cell.Twin{Kind: cell.LossLog, CellBytes: lossCellBytes}}
	envelope, err := l.twin.Load(file)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", disk.Path(cell.LossesFile), err), file.Close())
	}
	l.entries = make([]lossEntry, min(len(envelope.Body)/binary.Size(lossEntry{}), lossesMax))
	_, err = binary.Decode(envelope.Body, binary.LittleEndian, l.entries)
	if err != nil || envelope.Body == nil || envelope.RingID != ringID || slices.ContainsFunc(l.entries, func(e lossEntry) bool { return e.Reason >= reasons }) {
		l.entries, l.dirty = nil, true
	}
	return l, nil
}

func openLossLog(disk vfs.Disk, ringID ID, log *slog.Logger) (*lossLog, error) {
	l, err := readLossLog(disk, ringID, vfs.Create)
	if err != nil {
		return nil, err
	}
	if l.twin.Damaged > 0 {
		log.Warn("the list of losses is torn or damaged: writing it again", "file", disk.Path(cell.LossesFile), "sound_copies", 2-l.twin.Damaged)
		l.dirty = true
	}
	if err := l.reinforce(disk); err != nil {
		return nil, errors.Join(err, l.file.Close())
	}
	return l, nil
}

func (l *lossLog) reinforce(disk vfs.Disk) error {
	if err := l.file.Allocate(2 * lossCellBytes); err != nil {
		return err
	}
	if err := l.twin.Rewrite(l.file); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	return disk.SyncDir()
}

func (l *lossLog) sync() error {
	if !l.dirty {
		return nil
	}
	body, err := binary.Append(nil, binary.LittleEndian, l.entries)
	if err != nil {
		return err
	}
	if err := l.twin.Store(l.file, l.ringID, body); err != nil {
		return err
	}
	l.dirty = false
	return l.file.Sync()
}

// even makes the second copy like the first, which sync has stored.
func (l *lossLog) even() error {
	l.dirty = l.twin.Uneven
	return l.sync()
}
