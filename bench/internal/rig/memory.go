// A server's resident memory, as the kernel counts it.

package rig

import (
	"fmt"
	"os"
	"strings"
	"time"
)

// Memory is a reading of /proc/PID/status.
type Memory struct {
	// OwnBytes is RssAnon + RssShmem.
	OwnBytes int64
	// PeakResidentBytes is the highest VmRSS since the process began, mapped files included.
	PeakResidentBytes int64
}

func (p *Process) readProc(name string) string {
	return string(Get(os.ReadFile(fmt.Sprintf("/proc/%d/%s", p.running.Process.Pid, name))))
}

// Memory reads the running server's figures.
func (p *Process) Memory() Memory { return parseMemory(p.readProc("status")) }

func parseMemory(status string) Memory {
	bytes := func(name string) (kib int64) {
		_, rest, _ := strings.Cut(status, "\n"+name+":")
		if _, err := fmt.Sscanf(rest, "%d kB", &kib); err != nil {
			Must(fmt.Errorf("reading the server's %s: %w", name, err))
		}
		return kib << 10
	}
	return Memory{OwnBytes: bytes("RssAnon") + bytes("RssShmem"), PeakResidentBytes: bytes("VmHWM")}
}

// PeakMemory returns the highest figures seen while work runs. The kernel keeps
// no peak of OwnBytes, so that one is sampled every 5 ms.
func (p *Process) PeakMemory(work func()) (peak Memory) {
	done := make(chan error, 1)
	go func() { done <- Try(work) }()
	for tick := time.Tick(5 * time.Millisecond); ; <-tick {
		finished := len(done) > 0
		if finished {
			Must(<-done)
		}
		now := p.Memory()
		peak = Memory{max(peak.OwnBytes, now.OwnBytes), now.PeakResidentBytes}
		if finished {
			return peak
		}
	}
}

// ProgramBytes is what is resident of the server's mapped files, other than the ring's.
func (p *Process) ProgramBytes() int64 { return programBytes(p.readProc("smaps")) }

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
