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
		peak = Memory{max(peak.OwnBytes, now.OwnBytes), now.PeakResidentBytes}
		return err
	}
	for {
		select {
		case err := <-done:
			err = errors.Join(err, sample())
			return peak, err
		case <-tick.C:
			if err := sample(); err != nil {
				return peak, errors.Join(err, <-done)
			}
		}
	}
}
