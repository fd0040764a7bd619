// What can be done to the folder of a stopped hub: check it, give up what cannot be read, give it a new id.

package hub

import (
	"fmt"
	"slices"

	"slimhub/hub/internal/store"
	"slimhub/internal/vfs"
	"slimhub/segment"
)

// CheckOptions say which folder to work on, and how deeply to check it.
type CheckOptions struct {
	Dir string
	// Payloads reads and verifies every pending chunk, and not only what a restart would read.
	Payloads bool
	// Progress, if set, is called after each segment, with the number of them in all and the bytes
	// of pending chunks in this one. GiveUp calls it after each file, with its size.
	Progress func(segments int, pendingBytes int64)
	// Machine is as in [Options].
	Machine *vfs.Machine
}

func (o CheckOptions) withDefaults() CheckOptions {
	if o.Machine == nil {
		o.Machine = vfs.Real(o.Dir)
	}
	if o.Progress == nil {
		o.Progress = func(int, int64) {}
	}
	return o
}

// Report is a data folder as the next start would find it. Its RingID is the one in [Status].
type Report struct {
	segment.Report
	// FormatVersion is the oldest that a program must know to open the folder.
	FormatVersion      int
	AckSlots, AckedIDs int
	Losses             []Loss
}

func reportOf(r store.Report) Report {
	r.RingID = r.ShownID
	return Report{Report: r.Report, FormatVersion: r.FormatVersion, AckSlots: r.AckSlots, AckedIDs: r.AckedIDs, Losses: lossesOf(r.Losses)}
}

// Damaged reports whether any fault is more than the trace of a crash.
func (r Report) Damaged() bool {
	return slices.ContainsFunc(r.Faults, func(f segment.Fault) bool { return !f.Torn })
}

// Check changes nothing. It refuses a folder that a hub is using, and keeps hubs out of it meanwhile.
// A read that fails is an error, and not a fault.
func Check(o CheckOptions) (report Report, err error) {
	o = o.withDefaults()
	found, err := store.Check(o.Machine.Disk, o.Payloads, o.Progress)
	return reportOf(found), err
}

// GiveUp reads every block of the folder. It returns those that fail, and what Check would say with
// zeros in their place. With write it puts the zeros there, and records the chunks that they cost as
// losses. That cannot be undone.
func GiveUp(o CheckOptions, write bool) (unreadable []segment.Fault, after Report, err error) {
	o = o.withDefaults()
	stretches, found, err := store.GiveUp(o.Machine, write, o.Progress)
	for _, s := range stretches {
		unreadable = append(unreadable, segment.Fault{File: s.File, Offset: s.Offset, Problem: fmt.Sprintf("%d bytes cannot be read", s.Bytes)})
	}
	return unreadable, reportOf(found), explain(o.Machine.Disk, err)
}

// NewRingID gives the folder's ring a new random id, so that readers take a copy for another disk.
// Every chunk stays. A crash leaves the old id or the new one.
func NewRingID(o CheckOptions) (ID, error) {
	o = o.withDefaults()
	id, err := store.NewRingID(o.Machine)
	return id, explain(o.Machine.Disk, err)
}
