// Checking and describing a stopped hub's folder. Nothing is changed.

package hub

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"

	"slimhub/index"
	"slimhub/internal/vfs"
	"slimhub/internal/vfs/cell"
	"slimhub/segment"
)

// CheckOptions say which folder to check, and how deeply.
type CheckOptions struct {
	Dir string
	// Payloads reads and verifies every pending chunk, and not only what a restart would read.
	Payloads bool
	// Progress, if set, is called after each segment, with the number of them in all and the bytes
	// of pending chunks in this one.
	Progress func(segments int, pendingBytes int64)
	// Machine is as in [Options].
	Machine *vfs.Machine
}

// Report is a data folder as the next start would find it.
type Report struct {
	segment.Report
	AckSlots, AckedIDs int
	Losses             []Loss
}

// Damaged reports whether any fault is more than the trace of a crash.
func (r Report) Damaged() bool {
	return slices.ContainsFunc(r.Faults, func(f segment.Fault) bool { return !f.Torn })
}

// Check refuses a folder that a hub is using, and keeps hubs out of it meanwhile.
func Check(o CheckOptions) (report Report, err error) {
	if o.Machine == nil {
		o.Machine = vfs.Real(o.Dir)
	}
	if o.Progress == nil {
		o.Progress = func(int, int64) {}
	}
	disk := o.Machine.Disk
	lock, err := disk.Lock(vfs.ReadOnly)
	if err != nil {
		return Report{}, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	if report.Report, err = segment.Check(disk, o.Payloads, o.Progress); err != nil {
		return Report{}, err
	}
	for _, side := range []struct {
		name  string
		check func(vfs.Disk) error
	}{{cell.AckedFile, report.checkAcked}, {cell.LossesFile, report.checkLosses}} {
		if err := side.check(disk); errors.Is(err, fs.ErrNotExist) {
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
	losses, err := readLossLog(disk, r.RingID, vfs.ReadOnly)
	if err != nil {
		return err
	}
	r.Losses = losses.list()
	if damaged := losses.twin.Damaged; damaged > 0 {
		r.Faults = append(r.Faults, segment.Fault{File: cell.LossesFile, Problem: fmt.Sprintf("%d of 2 copies cannot be read", damaged), Torn: !r.Clean && damaged == 1})
	}
	return losses.file.Close()
}
