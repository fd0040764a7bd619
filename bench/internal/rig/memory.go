// A server's resident memory, as the kernel counts it.

package rig

import (
	"fmt"
	"os"
	"strings"

	"slimhub/internal/testing/resident"
)

// Memory reads the running server's figures.
func (p *Process) Memory() resident.Memory { return Get(resident.Of(p.running.Process.Pid)) }

// PeakMemory returns the highest figures seen while work runs.
func (p *Process) PeakMemory(work func()) resident.Memory {
	highest := resident.Watch(p.running.Process.Pid)
	failed := Try(work)
	peak := Get(highest())
	Must(failed)
	return peak
}

// ProgramBytes is what is resident of the server's mapped files, other than the ring's.
func (p *Process) ProgramBytes() int64 {
	return programBytes(string(Get(os.ReadFile(fmt.Sprintf("/proc/%d/smaps", p.running.Process.Pid)))))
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
