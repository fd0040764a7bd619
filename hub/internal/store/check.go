// Checking and describing a folder that no hub is using. Nothing is changed.

package store

import (
	"errors"
	"fmt"
	"io/fs"

	"slimhub/index"
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/segment"
)

// Report is a data folder as the next start would find it.
type Report struct {
	segment.Report
	AckSlots, AckedIDs int
	Losses             []Loss
}

// Progress is called after each segment, with the number of them in all and the bytes of pending
// chunks in this one.
type Progress func(segments int, pendingBytes int64)

// Check refuses a folder that a hub is using, and keeps hubs out of it meanwhile. With payloads it
// reads every pending chunk, and otherwise only what a start would.
func Check(disk vfs.Disk, payloads bool, progress Progress) (report Report, err error) {
	lock, err := disk.Lock(vfs.ReadOnly)
	if err != nil {
		return Report{}, err
	}
	report, err = checkLocked(disk, payloads, progress)
	return report, errors.Join(adviseOnUnreadable(disk, err), lock.Close())
}

func checkLocked(disk vfs.Disk, payloads bool, progress Progress) (Report, error) {
	ring, err := segment.Check(disk, payloads, progress)
	if err != nil {
		return Report{}, err
	}
	report := Report{Report: ring}
	for _, side := range []struct {
		name  string
		check func(vfs.Disk) error
	}{{cell.AckedFile, report.checkAcked}, {cell.LossesFile, report.checkLosses}} {
		err := side.check(disk)
		if errors.Is(err, fs.ErrNotExist) {
			// A first start that was cut short leaves a ring with no side files.
			report.Faults = append(report.Faults, segment.Fault{File: side.name, Problem: "the file is missing", Torn: report.Last.Seq == 0})
		} else if err != nil {
			return Report{}, err
		}
	}
	return report, nil
}

func (r *Report) checkAcked(disk vfs.Disk) error {
	acked, err := index.CheckAcked(disk, r.RingID)
	if err != nil {
		return err
	}
	r.AckSlots, r.AckedIDs = acked.Slots, acked.IDs
	if !acked.HeaderSound {
		r.Faults = append(r.Faults, segment.Fault{File: cell.AckedFile, Problem: "the header is damaged"})
	}
	if acked.DamagedSlots > 0 {
		r.Faults = append(r.Faults, segment.Fault{File: cell.AckedFile, Problem: fmt.Sprintf("%d slots are damaged, so their ids would be stored again", acked.DamagedSlots)})
	}
	return nil
}

func (r *Report) checkLosses(disk vfs.Disk) error {
	losses := Losses{ringID: r.RingID}
	err := vfs.With(disk, cell.LossesFile, vfs.ReadOnly, func(file vfs.File) error {
		losses.file = file
		return losses.read(disk)
	})
	r.Losses, r.FormatVersion = losses.entries, max(r.FormatVersion, int(losses.pair.Version))
	if damaged := losses.pair.Damaged; damaged > 0 {
		r.Faults = append(r.Faults, segment.Fault{File: cell.LossesFile, Problem: fmt.Sprintf("%d of 2 copies are damaged", damaged), Torn: !r.Clean && damaged == 1})
	}
	return err
}
