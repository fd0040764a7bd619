// Changing a folder that no hub is using: a new ring id for a copy, and giving up unreadable blocks.

package store

import (
	"errors"
	"fmt"
	"io"
	"log/slog"

	"slimhub/internal/vfs"
	"slimhub/segment"
)

// NewRingID gives a ring a new id, and returns it. A crash leaves the old id or the new one.
func NewRingID(machine *vfs.Machine) (id ID, err error) {
	lock, err := machine.Disk.Lock(vfs.ReadWrite)
	if err != nil {
		return id, err
	}
	report, err := checkLocked(machine.Disk, false, func(int, int64) {})
	if err == nil {
		err = changeLocked(machine, report, func(s *Store) error {
			err := s.ring.NewID()
			id = s.ShownID()
			return err
		})
	}
	return id, errors.Join(adviseOnUnreadable(machine.Disk, err), lock.Close())
}

// GiveUp finds the blocks that cannot be read, and reports the folder as it would be with zeros in
// their place. With write it puts the zeros there, and records the chunks that they hit as damaged.
// If that is cut short, the zeros are ordinary damage, which a hub records when it meets it.
func GiveUp(machine *vfs.Machine, write bool, progress Progress) (unreadable []Stretch, report Report, err error) {
	disk := machine.Disk
	lock, err := disk.Lock(vfs.ReadWrite)
	if err != nil {
		return nil, Report{}, err
	}
	defer func() { err = errors.Join(err, lock.Close()) }()
	unreadable, err = findUnreadable(disk, progress)
	if err != nil {
		return nil, Report{}, err
	}
	report, err = checkLocked(zeroedDisk{Disk: disk, zeroed: unreadable}, true, func(int, int64) {})
	if vfs.Unreadable(err) {
		err = fmt.Errorf("a block that could be read a moment ago now fails, so nothing was changed: %w", err)
	}
	if err != nil || !write || len(unreadable) == 0 {
		return unreadable, report, err
	}
	for _, stretch := range unreadable {
		if err := stretch.zero(disk); err != nil {
			return unreadable, report, err
		}
	}
	err = changeLocked(machine, report, func(s *Store) error { return s.Pending.recordFaults(report.Faults) })
	if failed, ok := errors.AsType[*vfs.ReadError](err); ok {
		err = fmt.Errorf("the blocks were overwritten, but reads still fail: copy the folder to a sound disk: %w", failed)
	}
	return unreadable, report, err
}

// recordFaults records the loss of the chunks that the checker found damaged, by reading them.
func (p *Pending) recordFaults(faults []segment.Fault) error {
	for _, fault := range faults {
		var readErr error
		err := p.each(fault.Loss.FirstSeq, fault.Loss.LastSeq, func(e segment.Entry) bool {
			readErr = ReadPastDamage(p.Salvage, func() error {
				_, err := p.read(e)
				return err
			})
			if errors.Is(readErr, segment.ErrGone) {
				readErr = nil
			}
			return readErr == nil
		})
		if err := errors.Join(err, readErr); err != nil {
			return err
		}
	}
	return nil
}

// changeLocked opens a ring with the sizes that it has, changes it, and closes it in order.
func changeLocked(machine *vfs.Machine, found Report, change func(*Store) error) error {
	locked := *machine
	locked.Disk = lockedDisk{machine.Disk}
	s, err := Open(Options{
		Machine: &locked, Log: slog.New(slog.DiscardHandler), MustExist: true, AckSlots: max(found.AckSlots, 1),
		UsedSegmentsMax: func(int) int { return 0 },
	})
	if err != nil {
		return err
	}
	if err := change(s); err != nil {
		return errors.Join(err, s.Abandon())
	}
	return s.Close()
}

// lockedDisk is a disk whose lock the caller holds throughout, so that no restarting hub gets between.
type lockedDisk struct{ vfs.Disk }

func (lockedDisk) Lock(vfs.Mode) (io.Closer, error) { return io.NopCloser(nil), nil }
