// A server's resident memory, as the kernel counts it.

package rig

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"
)

// Memory is a reading of /proc/PID/status.
type Memory struct {
	OwnBytes          int64 // RssAnon + RssShmem
	PeakResidentBytes int64 // the highest VmRSS since the process began, mapped files included
	// ProgramBytes is what is resident of mapped files other than the ring's. Only PeakMemory fills it in.
	ProgramBytes int64
}

// Memory reads the running server's figures.
func (p *Process) Memory() (Memory, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.running.Process.Pid))
	if err != nil {
		return Memory{}, err
	}
	return parseMemory(string(status))
}

func parseMemory(status string) (Memory, error) {
	var anonKiB, shmemKiB, peakKiB int64
	for name, kib := range map[string]*int64{"RssAnon": &anonKiB, "RssShmem": &shmemKiB, "VmHWM": &peakKiB} {
		_, rest, _ := strings.Cut(status, "\n"+name+":")
		if _, err := fmt.Sscanf(rest, "%d kB", kib); err != nil {
			return Memory{}, fmt.Errorf("reading the server's %s: %w", name, err)
		}
	}
	return Memory{OwnBytes: (anonKiB + shmemKiB) << 10, PeakResidentBytes: peakKiB << 10}, nil
}

// PeakMemory returns the highest figures seen while work runs. The kernel keeps
// no peak of OwnBytes, so that one is sampled every 5 ms.
func (p *Process) PeakMemory(work func() error) (Memory, error) {
	done := make(chan error, 1)
	go func() { done <- work() }()
	tick := time.NewTicker(5 * time.Millisecond)
	defer tick.Stop()

	var peak Memory
	sample := func() error {
		now, err := p.Memory()
		peak = Memory{OwnBytes: max(peak.OwnBytes, now.OwnBytes), PeakResidentBytes: now.PeakResidentBytes}
		return err
	}
	for {
		select {
		case err := <-done:
			err = errors.Join(err, sample())
			maps, mapsErr := os.ReadFile(fmt.Sprintf("/proc/%d/smaps", p.running.Process.Pid))
			peak.ProgramBytes = programBytes(string(maps))
			return peak, errors.Join(err, mapsErr)
		case <-tick.C:
			if err := sample(); err != nil {
				return peak, errors.Join(err, <-done)
			}
		}
	}
}

// programBytes adds up the pages of smaps that are neither anonymous nor of the ring's files.
func programBytes(smaps string) (bytes int64) {
	ofRing := false
	for line := range strings.Lines(smaps) {
		var name string
		var kib int64
		_, _ = fmt.Sscan(line, &name, &kib) // most lines have no number there
		switch {
		case !strings.HasSuffix(name, ":"):
			ofRing = strings.HasSuffix(line, ".slim\n")
		case name == "Rss:" && !ofRing:
			bytes += kib << 10
		case name == "Anonymous:" && !ofRing:
			bytes -= kib << 10
		}
	}
	return bytes
}
