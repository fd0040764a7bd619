// The offline checker: the inventory and the scan of recovery, with a report in place of the repairs.

package segment

import (
	"bytes"
	"errors"
	"fmt"
	"io"

	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
)

// Report describes a ring that is not in use.
type Report struct {
	// RingID is as [Ring.ID], and ShownID as [Ring.ShownID].
	RingID, ShownID                  ID
	SegmentBytes, SmallestChunkBytes int64
	// FormatVersion is the oldest that a program must know to read the segments and the ring's state.
	FormatVersion int
	// Clean says that the ring was closed in order.
	Clean    bool
	Last     Stamp
	Segments []SegmentReport
	Faults   []Fault
}

// SegmentReport describes one segment.
type SegmentReport struct {
	File              string
	Generation        uint64
	Open              bool
	FirstSeq, LastSeq uint64
	Records, Pending  int
	PendingBytes      int64
}

// Fault is one thing that is wrong.
type Fault struct {
	File    string
	Offset  int64
	Problem string
	// Torn is set for the trace of a crash, which costs no ACKed chunk and is not damage.
	Torn bool
	// Loss is the pending chunk that the fault costs, if any, and ID its id, if that can be read.
	Loss Loss
	ID   *ID
}

// Check examines a folder that the caller has locked, and changes nothing. It reads every record of
// each segment with a pending chunk if payloads is true, and otherwise only what a restart would.
// A failed read is an error, and never a fault.
func Check(disk vfs.Disk, payloads bool, progress func(segments int, pendingBytes int64)) (Report, error) {
	inv, err := takeInventory(disk)
	if errors.Is(err, ErrNoRing) {
		err = fmt.Errorf("%s: %w", disk.Path(""), err)
	}
	if err != nil {
		return Report{}, err
	}
	c := checker{
		inventory: inv, disk: disk,
		payloads: payloads, directory: make([]byte, inv.recordsMax*entryBytes),
		Report: Report{RingID: inv.id, ShownID: inv.shownID, SegmentBytes: inv.segmentBytes, Clean: inv.state.Clean, Last: inv.state.Last},
	}
	_, version := encodeState(inv.state, inv.id, inv.shownID)
	c.SmallestChunkBytes, c.FormatVersion = inv.smallestChunkBytes, int(version)
	if !inv.stateFound {
		c.Faults = append(c.Faults, Fault{File: cell.RingFile, Problem: "the ring's state is missing or damaged"})
	} else {
		c.checkPair(inv.statePair, "the ring's state")
	}
	for i, s := range inv.segments {
		if err := c.checkSegment(s); err != nil {
			return Report{}, err
		}
		progress(len(inv.segments), c.Segments[i].PendingBytes)
	}
	return c.Report, nil
}

type checker struct {
	Report
	inventory *inventory
	disk      vfs.Disk
	payloads  bool
	directory []byte
}

func (c *checker) checkPair(pair cell.Pair, what string) {
	if pair.Damaged > 0 {
		c.Faults = append(c.Faults, Fault{
			File: cell.RingFile, Offset: pair.Offset, Torn: !c.Clean && pair.Damaged == 1,
			Problem: fmt.Sprintf("%d of 2 copies of %s are damaged", pair.Damaged, what),
		})
	}
}

func (c *checker) checkSegment(s *foundSegment) error {
	name := cell.SegmentFile(s.number)
	c.checkPair(s.checkpoint, "the checkpoint of "+name)
	switch {
	case s.fileBytes < 0:
		c.Faults = append(c.Faults, Fault{File: name, Problem: "the file is missing"})
	case s.fileBytes < c.SegmentBytes:
		c.Faults = append(c.Faults, Fault{File: name, Offset: s.fileBytes, Problem: "the file is cut short"})
	case s.header.copies < 2:
		c.Faults = append(c.Faults, Fault{File: name, Problem: fmt.Sprintf("%d of 2 copies of the header are damaged", 2-s.header.copies)})
	case !s.headerCurrent():
		c.Faults = append(c.Faults, Fault{File: name, Problem: "the file is older than the ring file says"})
	}
	found, err := c.examine(s)
	if err != nil {
		return err
	}
	if found.wrongEntries > 0 && !c.inventory.needsScan(s) {
		c.Faults = append(c.Faults, Fault{File: name, Offset: directoryOffset, Problem: fmt.Sprintf("%d directory entries are damaged; their records are sound", found.wrongEntries)})
	}
	if len(found.torn) > 0 || found.tornEnd > int64(found.End) {
		c.Faults = append(c.Faults, Fault{File: name, Offset: int64(s.End), Torn: true, Problem: "a write past the synced point is torn"})
	}
	for _, lost := range found.lost {
		c.Faults = append(c.Faults, lost.fault(name))
	}
	if found.Records > 0 {
		c.Last = Stamp{Seq: max(c.Last.Seq, found.LastSeq), ArrivalNs: max(c.Last.ArrivalNs, found.LastArrivalNs), RunningMs: max(c.Last.RunningMs, found.LastRunningMs)}
	}
	c.Segments = append(c.Segments, SegmentReport{
		File: name, Generation: s.Generation, Open: s == c.inventory.newest, FirstSeq: found.FirstSeq, LastSeq: found.LastSeq,
		Records: int(found.Records), PendingBytes: found.pendingBytes,
		Pending: s.settled.clearBelow(int(found.Records)) - len(found.lost) - len(found.torn),
	})
	return nil
}

func (c *checker) examine(s *foundSegment) (found findings, err error) {
	toEnd := c.inventory.needsScan(s)
	if !toEnd && s.settled.clearBelow(int(s.Records)) == 0 {
		return findings{summary: s.summary}, nil
	}
	clear(c.directory)
	if err := s.readDirectory(c.disk, c.directory); err != nil {
		return found, err
	}
	seed := seedOf(c.inventory.state.Salt, s.Generation)
	if size, sound := c.inventory.pendingBytesIn(s.segment, seed, c.directory); sound && !toEnd && !c.payloads && s.fileBytes >= c.SegmentBytes {
		return findings{summary: s.summary, pendingBytes: size}, nil
	}
	scan := func(file io.ReaderAt) (findings, error) {
		return c.inventory.scan(file, seed, s.summary, s.settled, toEnd, c.directory)
	}
	if s.fileBytes < 0 {
		return scan(bytes.NewReader(nil))
	}
	err = vfs.With(c.disk, cell.SegmentFile(s.number), vfs.ReadOnly, func(file vfs.File) (err error) {
		file.Uncache() // it is the disk that is to be checked
		found, err = scan(file)
		return err
	})
	return found, err
}
