// The acknowledged set's file: a header block, then slots of 32 bytes.
//
//	0    16                     24    28
//	| id | running time, in ms | lap | check |
//
// The check covers the ring's id and the slot's number too. A slot of zeros is empty. The number of
// slots follows from the file's size, so nothing is lost with the header.

package index

import (
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/cespare/xxhash/v2"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

const (
	slotBytes   = 32
	slotsOffset = cell.BlockBytes
	// pageSlots is how many slots are read or written at a time.
	pageSlots = 2048

	draft = cell.AckedFile + cell.DraftSuffix
)

type slot struct {
	id        ID
	runningMs int64
	lap       uint32
}

type ackedFile struct {
	vfs.File
	ringID ID
	slots  int
}

// AckedFileBytes is the disk space that an acknowledged set takes.
func AckedFileBytes(slots int) int64 { return slotOffset(slots) }

func slotOffset(number int) int64 { return slotsOffset + int64(number)*slotBytes }

func openAckedFile(disk vfs.Disk, ringID ID, mode vfs.Mode) (ackedFile, error) {
	file, err := disk.Open(cell.AckedFile, mode)
	if err != nil {
		return ackedFile{}, err
	}
	size, err := file.Size()
	if err != nil {
		return ackedFile{}, errors.Join(err, file.Close())
	}
	return ackedFile{File: file, ringID: ringID, slots: int(max(size-slotsOffset, 0) / slotBytes)}, nil
}

func (f ackedFile) header() []byte {
	return cell.Cell{Kind: cell.AckedHeader, RingID: f.ringID}.Append(nil)
}

// headerSound fails if the header cannot be read, or is of an unknown format version.
func (f ackedFile) headerSound() (bool, error) {
	raw := make([]byte, cell.SectorBytes)
	if err := vfs.ReadPadded(f, raw, 0); err != nil {
		return false, err
	}
	envelope, err := cell.Parse(raw, cell.AckedHeader)
	if err != nil && !errors.Is(err, cell.ErrDamaged) {
		return false, fmt.Errorf("%s: %w", cell.AckedFile, err)
	}
	return err == nil && envelope.RingID == f.ringID, nil
}

func (f ackedFile) check(raw []byte, number int) uint32 {
	var bound [48]byte
	*(*ID)(bound[:]) = f.ringID
	binary.LittleEndian.PutUint32(bound[16:], uint32(number))
	*(*[28]byte)(bound[20:]) = [28]byte(raw)
	return uint32(xxhash.Sum64(bound[:]))
}

func (f ackedFile) encode(raw []byte, number int, s slot) {
	*(*ID)(raw) = s.id
	binary.LittleEndian.PutUint64(raw[16:], uint64(s.runningMs))
	binary.LittleEndian.PutUint32(raw[24:], s.lap)
	binary.LittleEndian.PutUint32(raw[28:], f.check(raw, number))
}

// decode is false for an empty slot and for a damaged one. Laps count from 1.
func (f ackedFile) decode(raw []byte, number int) (slot, bool) {
	s := slot{id: ID(raw), runningMs: int64(binary.LittleEndian.Uint64(raw[16:])), lap: binary.LittleEndian.Uint32(raw[24:])}
	return s, s.lap != 0 && binary.LittleEndian.Uint32(raw[28:]) == f.check(raw, number)
}

// slotCounts is what one pass over the file finds.
type slotCounts struct {
	ids     int
	damaged int
	// head is the slot after the newest, and lap the newest's lap.
	head int
	lap  uint32
}

// walk visits the sound slots in [from, to).
func (f ackedFile) walk(from, to int, visit func(number int, s slot)) (slotCounts, error) {
	found := slotCounts{lap: 1}
	page := make([]byte, min(pageSlots, to-from)*slotBytes)
	for start := from; start < to; start += pageSlots {
		count := min(pageSlots, to-start)
		if err := vfs.ReadPadded(f, page[:count*slotBytes], slotOffset(start)); err != nil {
			return slotCounts{}, err
		}
		for i := range count {
			raw := page[i*slotBytes:][:slotBytes]
			if [slotBytes]byte(raw) == [slotBytes]byte{} {
				continue
			}
			s, ok := f.decode(raw, start+i)
			if !ok {
				found.damaged++
				continue
			}
			found.ids++
			if s.lap >= found.lap {
				found.head, found.lap = start+i+1, s.lap
			}
			visit(start+i, s)
		}
	}
	return found, nil
}

// rebuild replaces the file with a sound one of the given size that keeps the newest ids of old,
// which may have no slots at all.
func rebuild(disk vfs.Disk, old ackedFile, slots int) error {
	err := vfs.With(disk, draft, vfs.Create, func(file vfs.File) error {
		if err := file.Allocate(AckedFileBytes(slots)); err != nil {
			return err
		}
		fresh := ackedFile{File: file, ringID: old.ringID, slots: slots}
		if err := fresh.copyNewest(old); err != nil {
			return err
		}
		return vfs.WriteSync(file, fresh.header(), 0)
	})
	if err != nil {
		return err
	}
	if err := disk.Rename(draft, cell.AckedFile); err != nil {
		return err
	}
	return disk.SyncDir()
}

func (f ackedFile) copyNewest(old ackedFile) (err error) {
	found, err := old.walk(0, old.slots, func(int, slot) {})
	if err != nil {
		return err
	}
	page := make([]byte, min(pageSlots, f.slots)*slotBytes)
	number := min(found.ids, f.slots) - found.ids // negative while passing over the oldest
	keep := func(_ int, s slot) {
		if number >= 0 && number < f.slots && err == nil {
			inPage := number % pageSlots
			s.lap = 1
			f.encode(page[inPage*slotBytes:], number, s)
			if inPage == pageSlots-1 || number == min(found.ids, f.slots)-1 {
				_, err = f.WriteAt(page[:(inPage+1)*slotBytes], slotOffset(number-inPage))
			}
		}
		number++
	}
	_, olderErr := old.walk(found.head, old.slots, keep)
	_, newerErr := old.walk(0, found.head, keep)
	return cmp.Or(err, olderErr, newerErr)
}

// AckedReport describes an acknowledged set's file.
type AckedReport struct {
	Slots, IDs, DamagedSlots int
	HeaderSound              bool
}

// CheckAcked reads the whole file and changes nothing.
func CheckAcked(disk vfs.Disk, ringID ID) (AckedReport, error) {
	file, err := openAckedFile(disk, ringID, vfs.ReadOnly)
	if err != nil {
		return AckedReport{}, err
	}
	sound, headerErr := file.headerSound()
	found, err := file.walk(0, file.slots, func(int, slot) {})
	report := AckedReport{Slots: file.slots, IDs: found.ids, DamagedSlots: found.damaged, HeaderSound: sound}
	return report, errors.Join(cmp.Or(headerErr, err), file.Close())
}
