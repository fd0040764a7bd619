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
	// namedDropsMax and namedDamageMax are how many chunks of one drop, or of one finding of damage, get an
	// entry of their own, with their id. More would push all other losses off the list.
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

// Losses is the list of losses, in memory and in its file.
type Losses struct {
	file   vfs.File
	pair   cell.Pair
	ringID ID
	log    *slog.Logger
	// dirty says that the file is behind the entries.
	dirty  bool
	totals [Reasons]uint64
	// damage collects what the ring reports during one salvage or one start.
	damage damageList
	// nowMs is the running time, and runEndMs the time until which further expiries join the last entry.
	nowMs, runEndMs int64
	// unlogged is the expiries that have joined it, and have no line in the log yet.
	unlogged segment.Loss

	// mu guards entries. Only the writer changes them, so it reads them without the lock.
	mu      sync.Mutex
	entries []Loss
}

// List returns the last 256 losses, oldest first. Any goroutine may ask.
func (l *Losses) List() []Loss {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Clone(l.entries)
}

// Totals counts the chunks lost since Open, by reason.
func (l *Losses) Totals() [Reasons]uint64 { return l.totals }

func (l *Losses) add(loss Loss) {
	if loss.Count == 0 {
		return
	}
	last := len(l.entries) - 1
	joinsLast := loss.Reason == Expired && l.nowMs < l.runEndMs && l.entries[last].Reason == Expired
	if !joinsLast {
		l.logRun()
	}
	l.dirty = true
	l.totals[loss.Reason] += loss.Count
	if joinsLast {
		l.unlogged.Extend(loss.Loss)
	} else {
		l.runEndMs = l.nowMs + expiryRunMs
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
func (l *Losses) forgetBeyond(lastSeq uint64) {
	all := len(l.entries)
	l.entries = slices.DeleteFunc(l.entries, func(loss Loss) bool {
		return loss.LastSeq > lastSeq && (loss.Reason != Corrupt || loss.ID != nil)
	})
	if len(l.entries) < all {
		l.log.Warn("the list of losses is newer than the ring: forgetting its last entries", "entries", all-len(l.entries))
		l.dirty = true
	}
}

func (l *Losses) logLoss(loss Loss) {
	attrs := []any{"reason", loss.Reason.String(), "chunks", loss.Count, "first_seq", loss.FirstSeq, "last_seq", loss.LastSeq, "since_start", l.totals[loss.Reason]}
	if loss.ID != nil {
		attrs = append(attrs, "id", loss.HexID())
	}
	l.log.Warn("pending chunks were lost", attrs...)
}

// logRun logs the expiries that joined the last entry after its own line.
func (l *Losses) logRun() {
	if l.unlogged.Count > 0 {
		l.logLoss(Loss{Reason: Expired, Loss: l.unlogged})
		l.unlogged = segment.Loss{}
	}
}

func (l *Losses) sync() error {
	if l.nowMs >= l.runEndMs {
		l.logRun()
	}
	if !l.dirty {
		return nil
	}
	return l.store()
}

func (l *Losses) close() error {
	l.logRun()
	return l.file.Close()
}
