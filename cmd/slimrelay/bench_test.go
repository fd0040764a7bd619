// The speed and memory of each end alone, with the hubs on the same machine: `make bench-relay`.

package main

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

// measure runs one end. Its peak memory is polled, since the figure that wait gives includes the parent's.
func measure(b *testing.B, end string, cmd *exec.Cmd, bytes int) {
	started, peakKiB := time.Now(), 0
	p := hubproc.Spawn(b, cmd)
	for ; !p.Exited(); time.Sleep(10 * time.Millisecond) {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.PID())) // it may have just ended
		if _, peak, found := strings.Cut(string(status), "VmHWM:"); found {
			_, err := fmt.Sscan(peak, &peakKiB)
			must(b, err)
		}
	}
	elapsed := time.Since(started)
	if p.Wait() != 0 {
		b.Fatalf("%s failed", end)
	}
	b.ReportMetric(float64(bytes)/1e6/elapsed.Seconds(), end+"-MB/s")
	b.ReportMetric(float64(bytes)/1e6/(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds(), end+"-MB/cpu-s")
	b.ReportMetric(float64(peakKiB)*1024/1e6, end+"-peak-MB")
}

func BenchmarkRelay(b *testing.B) {
	for _, load := range []struct {
		name                   string
		hubs, files, fileBytes int
	}{{"stream-one-hub", 1, 1, 512 << 20}, {"stream", 2, 1, 512 << 20}, {"large-file", 2, 1, 512 << 20}, {"16KiB-files", 2, 16384, 16 << 10}} {
		b.Run(load.name, func(b *testing.B) {
			r := newRig(b, load.hubs, "--on-full=reject", "--capacity=1GiB")
			for i := range load.files {
				data, err := io.ReadAll(noise(uint64(i), int64(load.fileBytes)))
				must(b, err)
				r.write(fmt.Sprintf("%d/%d", i/100, i), data)
			}
			for b.Loop() {
				send := r.command("send", r.source)
				if strings.HasPrefix(load.name, "stream") {
					input, err := os.Open(filepath.Join(r.source, "0/0"))
					must(b, err)
					b.Cleanup(func() { must(b, input.Close()) })
					send = r.command("send", "-")
					send.Stdin = input
				}
				syscall.Sync() // or the receiver would sync the source
				measure(b, "send", send, load.files*load.fileBytes)
				measure(b, "recv", r.command("recv", "--until-drained", r.target), load.files*load.fileBytes)
			}
		})
	}
}
