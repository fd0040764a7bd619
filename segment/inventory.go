// Reading a folder's headers, checkpoints and state, and deciding which of them to believe.
// It changes nothing, so a folder that is refused stays as it was.

package segment

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sort"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// ErrNoRing means that the folder is empty, or holds only what an unfinished creation left.
var ErrNoRing = errors.New("it holds no slimhub ring")

// An inventory is what a folder's files say about their ring, before any record is read.
type inventory struct {
	geometry
	id, shownID ID
	state       state
	// stateFound is false if state was pieced together from the segments' headers.
	stateFound bool
	statePair  cell.Pair
	segments   []*foundSegment
	// newest is the segment that was open, or nil if none ever was.
	newest *foundSegment
	// leftovers are the files of a creation or growth that did not finish.
	leftovers []string
}

// foundSegment is a segment as it was found. Its summary is as far as it is known to be synced.
type foundSegment struct {
	*segment
	header foundHeader
	// fileBytes is -1 if the file is missing.
	fileBytes int64
	// checkpointCurrent says that the checkpoint is of the generation that is believed.
	checkpointCurrent bool
	// replaced says that a merge has copied the segment's pending records elsewhere.
	replaced bool
}

// headerCurrent says that the header, and not only the checkpoint, knows of this generation.
func (s *foundSegment) headerCurrent() bool {
	return s.header.copies > 0 && s.header.Generation == s.Generation
}

func (s *foundSegment) sealed() bool { return s.headerCurrent() && s.header.Sealed }

// takeInventory also returns an inventory, with only its leftovers, along with ErrNoRing.
func takeInventory(disk vfs.Disk) (*inventory, error) {
	names, err := disk.List()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(names, func(name string) bool { return !cell.Belongs(name) }); i >= 0 {
		return nil, refuse("data-dir", "%s holds %q, which is no part of a slimhub ring: choose an empty folder, or move that away", disk.Path(""), names[i])
	}
	found, err := readHeaders(disk, names)
	if err != nil {
		return nil, err
	}
	inv := &inventory{statePair: statePair()}
	if !slices.Contains(names, cell.RingFile) {
		if !slices.Contains(names, cell.AckedFile) && !slices.ContainsFunc(found, func(s *foundSegment) bool { return s.header.Generation > 0 }) {
			inv.leftovers = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" })
			return inv, ErrNoRing
		}
		return inv, inv.assemble(disk, nil, found)
	}
	return inv, vfs.With(disk, cell.RingFile, vfs.ReadOnly, func(file vfs.File) error { return inv.assemble(disk, file, found) })
}

func readHeaders(disk vfs.Disk, names []string) (found []*foundSegment, err error) {
	raw := make([]byte, headerBytes)
	for _, name := range names {
		number, ok := cell.SegmentNumber(name)
		if !ok {
			continue
		}
		s := &foundSegment{segment: &segment{number: number}}
		err := vfs.With(disk, name, vfs.ReadOnly, func(file vfs.File) (err error) {
			if err := vfs.ReadPadded(file, raw, 0); err != nil {
				return err
			}
			s.header, err = parseHeader(raw, number)
			if err != nil {
				return fmt.Errorf("%s: %w", disk.Path(name), err)
			}
			if s.header.Sealed {
				file.Prefetch(directoryOffset, int64(s.header.Records)*entryBytes)
			}
			s.fileBytes, err = file.Size()
			return err
		})
		if err != nil {
			return nil, err
		}
		found = append(found, s)
	}
	return found, nil
}

// assemble puts the ring together from the ring file, which may be nil, and the headers.
func (inv *inventory) assemble(disk vfs.Disk, ringFile vfs.File, found []*foundSegment) error {
	if err := inv.identify(disk, ringFile, found); err != nil {
		return err
	}
	inv.geometry = inv.state.geometry()
	count, err := inv.plausibleSegments(ringFile, found)
	if err != nil {
		return err
	}
	for _, s := range found {
		if s.header.copies > 0 && (s.header.ringID != inv.id || s.header.identity != inv.state.identity) {
			return refuse("data-dir", "%s belongs to ring %x, and the folder to ring %x: move it away", disk.Path(cell.SegmentFile(s.number)), s.header.ringID, inv.id)
		}
		// The state may be older than the segments. Beyond it, only a used segment proves growth.
		if s.header.Generation > 0 || (!inv.stateFound && s.header.copies > 0) {
			count = max(count, s.number+1)
		}
	}
	inv.segments = make([]*foundSegment, max(count, segmentsMin))
	for _, s := range found {
		if s.number < len(inv.segments) {
			inv.segments[s.number] = s
		} else {
			inv.leftovers = append(inv.leftovers, cell.SegmentFile(s.number))
		}
	}
	for number, s := range inv.segments {
		if s == nil {
			s = &foundSegment{segment: &segment{number: number}, fileBytes: -1}
			inv.segments[number] = s
		}
		if err := inv.readCheckpoint(ringFile, s); err != nil {
			return fmt.Errorf("%s: %w", disk.Path(cell.RingFile), err)
		}
	}
	inv.putInOrder()
	return nil
}

// plausibleSegments is the state's count, as far as a segment's file or its room in the ring file
// bears it out. No one field decides how much is allocated.
func (inv *inventory) plausibleSegments(ringFile vfs.File, found []*foundSegment) (int, error) {
	if !inv.stateFound {
		return 0, nil
	}
	size, err := ringFile.Size()
	backed := int((size - inv.ringFileBytes(0)) / (inv.ringFileBytes(1) - inv.ringFileBytes(0)))
	for _, s := range found {
		backed = max(backed, s.number+1)
	}
	return min(int(inv.state.Segments), backed), err
}

func (inv *inventory) identify(disk vfs.Disk, ringFile vfs.File, found []*foundSegment) error {
	if ringFile != nil {
		ringFile.Prefetch(0, 0)
		envelope, err := inv.statePair.Load(ringFile)
		if err != nil {
			return fmt.Errorf("%s: %w", disk.Path(cell.RingFile), err)
		}
		inv.id = envelope.RingID
		inv.state, inv.shownID, inv.stateFound = parseState(envelope)
		if inv.stateFound {
			return nil
		}
	}
	i := slices.IndexFunc(found, func(s *foundSegment) bool { return s.header.copies > 0 })
	if i < 0 {
		return refuse("data-dir", "%s has no sound ring file and no sound segment: restore it, or choose an empty folder", disk.Path(""))
	}
	inv.id, inv.state = found[i].header.ringID, state{identity: found[i].header.identity}
	inv.shownID = inv.id
	return nil
}

// readCheckpoint decides which generation a segment is in. A checkpoint of an older generation is
// ignored, which leaves every record pending. One of a newer generation stands in for a lost header.
func (inv *inventory) readCheckpoint(ringFile vfs.File, s *foundSegment) error {
	s.checkpoint, s.settled = inv.checkpointPair(s.number), make(bitmap, bitmapBytes(inv.recordsMax))
	s.summary = s.header.summary
	if ringFile == nil {
		return nil
	}
	envelope, err := s.checkpoint.Load(ringFile)
	s.dirty = s.checkpoint.Damaged > 0
	if saved, settled, ok := inv.parseCheckpoint(envelope.Body, s.number); ok && envelope.RingID == inv.id && saved.Generation >= s.Generation {
		s.summary, s.checkpointCurrent = saved, true
		copy(s.settled, settled)
	}
	return err
}

// putInOrder finds the newest segment, takes the headers of the sealed ones before it at their word,
// and frees those that a merge has replaced.
func (inv *inventory) putInOrder() {
	used := slices.DeleteFunc(slices.Clone(inv.segments), func(s *foundSegment) bool { return s.Generation == 0 })
	sort.Slice(used, func(i, j int) bool {
		return cmp.Or(cmp.Compare(used[i].FirstSeq, used[j].FirstSeq), cmp.Compare(used[j].Generation, used[i].Generation)) < 0
	})
	var latestLive *foundSegment // the last so far that no merge has replaced
	for i, s := range used {
		s.replaced = latestLive != nil && s.Generation < latestLive.Generation && s.FirstSeq <= max(latestLive.LastSeq, latestLive.FirstSeq)
		if !s.replaced {
			latestLive = s
		}
		// Not for the last one: its sealed header may have reached the disk without its records.
		if s.sealed() && (s.replaced || i < len(used)-1) {
			s.summary = s.header.summary
		}
		if s.replaced {
			s.dirty = s.dirty || s.settled.clearBelow(int(s.Records)) > 0
			s.settled.setBelow(int(s.Records))
		}
	}
	inv.newest = latestLive
	if latestLive != nil && !latestLive.checkpointCurrent && latestLive == used[len(used)-1] {
		latestLive.Records, latestLive.End, latestLive.LastSeq = 0, uint32(inv.dataOffset), latestLive.FirstSeq-1
	}
}

// needsScan says that a segment may hold records that neither its header nor its checkpoint counts.
func (inv *inventory) needsScan(s *foundSegment) bool {
	return s == inv.newest || (s.Generation > 0 && !s.replaced && !s.sealed())
}
