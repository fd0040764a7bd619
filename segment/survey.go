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

type survey struct {
	geometry
	id, shownID ID
	state       state
	// stateFound is false if state was pieced together from the segments' headers.
	stateFound bool
	statePair  cell.Pair
	segments   []*surveyed
	// newest is the segment that was open, or nil if none ever was.
	newest *surveyed
	// leftovers are the files of a creation or growth that did not finish.
	leftovers []string
}

// surveyed is a segment as it was found. Its summary is as far as it is known to be synced.
type surveyed struct {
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
func (s *surveyed) headerCurrent() bool {
	return s.header.copies > 0 && s.header.Generation == s.Generation
}

func (s *surveyed) sealed() bool { return s.headerCurrent() && s.header.Sealed }

// takeSurvey also returns a survey, with only its leftovers, along with ErrNoRing.
func takeSurvey(disk vfs.Disk) (*survey, error) {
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
	sv := &survey{statePair: statePair()}
	if !slices.Contains(names, cell.RingFile) {
		if !slices.Contains(names, cell.AckedFile) && !slices.ContainsFunc(found, func(s *surveyed) bool { return s.header.Generation > 0 }) {
			sv.leftovers = slices.DeleteFunc(names, func(name string) bool { return name == "lost+found" })
			return sv, ErrNoRing
		}
		return sv, sv.assemble(disk, nil, found)
	}
	return sv, vfs.With(disk, cell.RingFile, vfs.ReadOnly, func(file vfs.File) error { return sv.assemble(disk, file, found) })
}

func readHeaders(disk vfs.Disk, names []string) (found []*surveyed, err error) {
	raw := make([]byte, headerBytes)
	for _, name := range names {
		number, ok := cell.SegmentNumber(name)
		if !ok {
			continue
		}
		s := &surveyed{segment: &segment{number: number}}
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
func (sv *survey) assemble(disk vfs.Disk, ringFile vfs.File, found []*surveyed) error {
	if err := sv.identify(disk, ringFile, found); err != nil {
		return err
	}
	sv.geometry = newGeometry(sv.state.SegmentBytes)
	count, err := sv.backedSegments(ringFile, found)
	if err != nil {
		return err
	}
	for _, s := range found {
		if s.header.copies > 0 && (s.header.ringID != sv.id || s.header.identity != sv.state.identity) {
			return refuse("data-dir", "%s belongs to ring %x, and the folder to ring %x: move it away", disk.Path(cell.SegmentFile(s.number)), s.header.ringID, sv.id)
		}
		// The state may be older than the segments. Beyond it, only a used segment proves growth.
		if s.header.Generation > 0 || (!sv.stateFound && s.header.copies > 0) {
			count = max(count, s.number+1)
		}
	}
	sv.segments = make([]*surveyed, max(count, segmentsMin))
	for _, s := range found {
		if s.number < len(sv.segments) {
			sv.segments[s.number] = s
		} else {
			sv.leftovers = append(sv.leftovers, cell.SegmentFile(s.number))
		}
	}
	for number, s := range sv.segments {
		if s == nil {
			s = &surveyed{segment: &segment{number: number}, fileBytes: -1}
			sv.segments[number] = s
		}
		if err := sv.readCheckpoint(ringFile, s); err != nil {
			return fmt.Errorf("%s: %w", disk.Path(cell.RingFile), err)
		}
	}
	sv.putInOrder()
	return nil
}

// backedSegments is the state's count, as far as a segment's file or its room in the ring file
// bears it out. No one field decides how much is allocated.
func (sv *survey) backedSegments(ringFile vfs.File, found []*surveyed) (int, error) {
	if !sv.stateFound {
		return 0, nil
	}
	size, err := ringFile.Size()
	backed := int((size - sv.ringFileBytes(0)) / (sv.ringFileBytes(1) - sv.ringFileBytes(0)))
	for _, s := range found {
		backed = max(backed, s.number+1)
	}
	return min(int(sv.state.Segments), backed), err
}

func (sv *survey) identify(disk vfs.Disk, ringFile vfs.File, found []*surveyed) error {
	if ringFile != nil {
		ringFile.Prefetch(0, 0)
		envelope, err := sv.statePair.Load(ringFile)
		if err != nil {
			return fmt.Errorf("%s: %w", disk.Path(cell.RingFile), err)
		}
		sv.id = envelope.RingID
		sv.state, sv.shownID, sv.stateFound = parseState(envelope)
		if sv.stateFound {
			return nil
		}
	}
	i := slices.IndexFunc(found, func(s *surveyed) bool { return s.header.copies > 0 })
	if i < 0 {
		return refuse("data-dir", "%s has no sound ring file and no sound segment: restore it, or choose an empty folder", disk.Path(""))
	}
	sv.id, sv.state = found[i].header.ringID, state{identity: found[i].header.identity}
	sv.shownID = sv.id
	return nil
}

// readCheckpoint decides which generation a segment is in. A checkpoint of an older generation is ignored, which
// leaves every record pending. One of a newer generation stands in for a header that was lost.
func (sv *survey) readCheckpoint(ringFile vfs.File, s *surveyed) error {
	s.checkpoint, s.settled = sv.checkpointPair(s.number), make(bitmap, bitmapBytes(sv.recordsMax))
	s.summary = s.header.summary
	if ringFile == nil {
		return nil
	}
	envelope, err := s.checkpoint.Load(ringFile)
	s.dirty = s.checkpoint.Damaged > 0
	if saved, settled, ok := sv.parseCheckpoint(envelope.Body, s.number); ok && envelope.RingID == sv.id && saved.Generation >= s.Generation {
		s.summary, s.checkpointCurrent = saved, true
		copy(s.settled, settled)
	}
	return err
}

// putInOrder finds the newest segment, believes the seals of the others, and frees those that a
// merge has replaced.
func (sv *survey) putInOrder() {
	used := slices.DeleteFunc(slices.Clone(sv.segments), func(s *surveyed) bool { return s.Generation == 0 })
	sort.Slice(used, func(i, j int) bool {
		return cmp.Or(cmp.Compare(used[i].FirstSeq, used[j].FirstSeq), cmp.Compare(used[j].Generation, used[i].Generation)) < 0
	})
	var standing *surveyed
	for i, s := range used {
		s.replaced = standing != nil && s.Generation < standing.Generation && s.FirstSeq <= max(standing.LastSeq, standing.FirstSeq)
		if !s.replaced {
			standing = s
		}
		// The last one's seal may have landed without its records.
		if s.sealed() && (s.replaced || i < len(used)-1) {
			s.summary = s.header.summary
		}
		if s.replaced {
			s.dirty = s.dirty || s.settled.clearBelow(int(s.Records)) > 0
			s.settled.setBelow(int(s.Records))
		}
	}
	sv.newest = standing
	if standing != nil && !standing.checkpointCurrent && standing == used[len(used)-1] {
		standing.Records, standing.End, standing.LastSeq = 0, uint32(sv.dataOffset), standing.FirstSeq-1
	}
}

// needsScan says that a segment may hold records that neither its header nor its checkpoint counts.
func (sv *survey) needsScan(s *surveyed) bool {
	return s == sv.newest || (s.Generation > 0 && !s.replaced && !s.sealed())
}
