// Counting, logging and keeping every loss. lossfile.go has the bytes.

package store

import (
	"encoding/hex"
	"log/slog"
	"slices"
	"sync"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/segment"
)

const (
	lossesMax = 256
	// expiryRunMs is how long a trickle of expiries adds to one entry, and to one line of the log.
	expiryRunMs = 60_000
	// One drop or one finding of damage gives only so many chunks an entry of their own, with their id.
	// More would push all other losses off the list.
	namedDropsMax  = 16
	namedDamageMax = 64
)

// Reason is why chunks were lost. The numbers are stored.
type Reason uint8

// The reasons, and how many there are.
const (
	Evicted Reason = iota
	Expired
	Corrupt
	Dropped
	Reasons
)

func (r Reason) String() string {
	return [Reasons]string{"evicted", "expired", "corrupt", "dropped"}[r]
}

// Loss is a run of ACKed chunks that will not be delivered.
type Loss struct {
	Reason Reason
	segment.Loss
	// ID is set where the loss is of one chunk and its id is known.
	ID *ID
}

// HexID is the id in hex, or empty.
func (l Loss) HexID() string {
	if l.ID == nil {
		return ""
	}
	return hex.EncodeToString(l.ID[:])
}

type lossLog struct {
	file   vfs.File
	pair   cell.Pair
	ringID ID
	log    *slog.Logger
	dirty  bool
	totals [Reasons]uint64
	// Until runEndMs, further expiries are added to the last entry. unlogged is those that have been,
	// and have no line in the log yet.
	runEndMs int64
	unlogged segment.Loss

	// mu guards entries. Only the writer changes them, so it reads them without the lock.
	mu      sync.Mutex
	entries []Loss
}

// Losses returns the last 256 losses, oldest first. Any goroutine may ask.
func (s *Store) Losses() []Loss {
	s.losses.mu.Lock()
	defer s.losses.mu.Unlock()
	return slices.Clone(s.losses.entries)
}

// Lost counts the chunks lost since Open, by reason.
func (s *Store) Lost() [Reasons]uint64 { return s.losses.totals }

func (s *Store) lose(loss Loss) {
	if loss.Count > 0 {
		s.losses.add(loss, s.nowMs)
	}
}

func (l *lossLog) add(loss Loss, nowMs int64) {
	last := len(l.entries) - 1
	joinsLast := loss.Reason == Expired && nowMs < l.runEndMs && l.entries[last].Reason == Expired
	if !joinsLast {
		l.logRun()
	}
	l.dirty = true
	l.totals[loss.Reason] += loss.Count
	if joinsLast {
		l.unlogged.Extend(loss.Loss)
	} else {
		l.runEndMs = nowMs + expiryRunMs
		l.logLoss(loss)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if joinsLast {
		l.entries[last].Extend(loss.Loss)
	} else {
		l.entries = append(slices.Delete(l.entries, 0, max(len(l.entries)+1-lossesMax, 0)), loss)
	}
}

// forgetBeyond removes the losses of seqs that the ring has yet to give, so that they are never taken
// for those of new chunks. There are such only if the ring was put back to an earlier state.
func (l *lossLog) forgetBeyond(lastSeq uint64) {
	all := len(l.entries)
	l.entries = slices.DeleteFunc(l.entries, func(loss Loss) bool {
		return loss.LastSeq > lastSeq && (loss.Reason != Corrupt || loss.ID != nil)
	})
	if len(l.entries) < all {
		l.log.Warn("the list of losses is newer than the ring: forgetting its last entries", "entries", all-len(l.entries))
		l.dirty = true
	}
}

func (l *lossLog) logLoss(loss Loss) {
	attrs := []any{"reason", loss.Reason.String(), "chunks", loss.Count, "first_seq", loss.FirstSeq, "last_seq", loss.LastSeq, "since_start", l.totals[loss.Reason]}
	if loss.ID != nil {
		attrs = append(attrs, "id", loss.HexID())
	}
	l.log.Warn("pending chunks were lost", attrs...)
}

// logRun logs the expiries that joined the last entry after its own line.
func (l *lossLog) logRun() {
	if l.unlogged.Count > 0 {
		l.logLoss(Loss{Reason: Expired, Loss: l.unlogged})
		l.unlogged = segment.Loss{}
	}
}

func (l *lossLog) sync(nowMs int64) error {
	if nowMs >= l.runEndMs {
		l.logRun()
	}
	if !l.dirty {
		return nil
	}
	return l.store()
}

func (l *lossLog) close() error {
	l.logRun()
	return l.file.Close()
}
