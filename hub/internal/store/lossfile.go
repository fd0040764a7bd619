// The file of losses: a pair of cells whose body is a list of entries, oldest first.
//
//	0              1       9           17         25              33             41
//	| reason       | count | first seq | last seq | first arrival | last arrival |
//	| reason + 128 | id                | seq      | first arrival | last arrival |
//
// The second form and the reason Dropped are new in format version 2. A list with neither is
// written as version 1, which is the same bytes.

package store

import (
	"encoding/binary"
	"fmt"
	"slices"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/segment"
)

const (
	lossBytes     = 41
	lossCellBytes = 3 * cell.BlockBytes
	hasID         = 0x80
)

var le = binary.LittleEndian

func encodeLosses(losses []Loss) (body []byte, version uint32) {
	body, version = make([]byte, 0, len(losses)*lossBytes), 1
	for _, l := range losses {
		if l.ID != nil {
			body = append(append(body, byte(l.Reason)|hasID), l.ID[:]...)
		} else {
			body = le.AppendUint64(le.AppendUint64(append(body, byte(l.Reason)), l.Count), l.FirstSeq)
		}
		body = le.AppendUint64(body, l.LastSeq)
		body = le.AppendUint64(le.AppendUint64(body, uint64(l.FirstArrivalNs)), uint64(l.LastArrivalNs))
		if l.ID != nil || l.Reason == Dropped {
			version = 2
		}
	}
	return body, version
}

func parseLosses(body []byte) (losses []Loss, ok bool) {
	for raw := range slices.Chunk(body, lossBytes) {
		if len(raw) < lossBytes || Reason(raw[0]&^hasID) >= Reasons || len(losses) == lossesMax {
			return nil, false
		}
		l := Loss{Reason: Reason(raw[0] &^ hasID), Loss: segment.Loss{
			Count: le.Uint64(raw[1:]), FirstSeq: le.Uint64(raw[9:]), LastSeq: le.Uint64(raw[17:]),
			FirstArrivalNs: int64(le.Uint64(raw[25:])), LastArrivalNs: int64(le.Uint64(raw[33:])),
		}}
		if raw[0]&hasID != 0 {
			l.ID, l.Count, l.FirstSeq = new(ID(raw[1:])), 1, l.LastSeq
		}
		losses = append(losses, l)
	}
	return losses, true
}

// read changes nothing on the disk. A file with no sound copy gives an empty list that is dirty.
func (l *Losses) read(disk vfs.Disk) error {
	l.pair = cell.Pair{Kind: cell.LossLog, CellBytes: lossCellBytes}
	envelope, err := l.pair.Load(l.file)
	if err != nil {
		return fmt.Errorf("%s: %w", disk.Path(cell.LossesFile), err)
	}
	if entries, ok := parseLosses(envelope.Body); ok && envelope.Body != nil && envelope.RingID == l.ringID {
		l.entries, l.pair.Version = entries, envelope.Version
	} else {
		l.dirty = true
	}
	return nil
}

// open reads the list, and makes sure that the copy which it read is on the disk, and not only in the
// page cache. The file stays open even after an error.
func (l *Losses) open(disk vfs.Disk, ringID ID) (err error) {
	l.ringID = ringID
	if l.file, err = disk.Open(cell.LossesFile, vfs.Create); err != nil {
		return err
	}
	if err := l.read(disk); err != nil {
		return err
	}
	if l.pair.Damaged > 0 {
		l.log.Warn("the list of losses is torn or damaged: writing it again", "file", disk.Path(cell.LossesFile), "sound_copies", 2-l.pair.Damaged)
		l.dirty = true
	}
	if err := l.file.Allocate(2 * lossCellBytes); err != nil {
		return err
	}
	if err := l.pair.Rewrite(l.file); err != nil {
		return err
	}
	if err := l.file.Sync(); err != nil {
		return err
	}
	return disk.SyncDir()
}

func (l *Losses) store() error {
	var body []byte
	body, l.pair.Version = encodeLosses(l.entries)
	if err := l.pair.Store(l.file, l.ringID, body); err != nil {
		return err
	}
	l.dirty = false
	return l.file.Sync()
}

// storeSecondCopy makes both copies alike after a sync, so that a flipped bit in either costs nothing.
func (l *Losses) storeSecondCopy() error {
	if !l.pair.Uneven {
		return nil
	}
	return l.store()
}
