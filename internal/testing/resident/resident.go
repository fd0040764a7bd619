// Package resident reads how much memory a process has, as the kernel counts it.
package resident

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// Memory is a reading of /proc/PID/status, in MB.
type Memory struct {
	// AnonymousMB is RssAnon + RssShmem: all but the mapped files.
	AnonymousMB float64
	// AllMB is VmRSS, and PeakMB the highest that it has been since the process began.
	AllMB, PeakMB float64
}

// Of reads a running process's memory.
func Of(pid int) (Memory, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return Memory{}, err
	}
	return parse(string(status))
}

func parse(status string) (m Memory, err error) {
	for name, sum := range map[string]*float64{"RssAnon": &m.AnonymousMB, "RssShmem": &m.AnonymousMB, "VmRSS": &m.AllMB, "VmHWM": &m.PeakMB} {
		var kib float64
		_, rest, _ := strings.Cut(status, "\n"+name+":")
		if _, err := fmt.Sscanf(rest, "%f kB", &kib); err != nil {
			return Memory{}, fmt.Errorf("reading a process's %s: %w", name, err)
		}
		*sum += kib * 1024 / 1e6
	}
	return m, nil
}

// Watch reads a process's memory every 5 ms, since the kernel keeps no peak of the anonymous part. It goes on until
// the process ends or highest is called. highest fails only if not one reading was made.
func Watch(pid int) (highest func() (Memory, error)) {
	peak, err := Of(pid)
	stop, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for last := false; !last; {
			select {
			case <-stop:
				last = true
			case <-time.After(5 * time.Millisecond):
			}
			now, ended := Of(pid)
			if ended != nil {
				return
			}
			peak = Memory{max(peak.AnonymousMB, now.AnonymousMB), max(peak.AllMB, now.AllMB), now.PeakMB}
		}
	}()
	return func() (Memory, error) {
		close(stop)
		<-stopped
		return peak, err
	}
}
