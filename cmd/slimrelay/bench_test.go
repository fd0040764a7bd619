// The speed and memory of each end alone, with the hubs on the same machine: `make bench-relay`.

package main

import (
	"bufio"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

// A webLog makes up the access log of a web server, in the combined format. Each line has a number of its own.
type webLog struct {
	random *rand.Rand
	lines  int
}

func newWebLog() *webLog { return &webLog{random: rand.New(rand.NewPCG(1, 2))} }

func (w *webLog) next() string {
	r := w.random
	// A few of 4,096 visitors, pages and browsers account for most requests.
	skewed := func() uint64 { return rand.NewPCG(uint64(r.IntN(1<<r.IntN(13))), 7).Uint64() }
	visitor, page := skewed(), skewed()
	paths := []string{"/products/%x", "/api/v2/items/%d?expand=price", "/static/img/%x.webp", "/search?q=%x&page=2", "/blog/2026/%d.html"}
	agents := []string{
		"Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/1%d.0.0.0 Safari/537.36",
		"Mozilla/5.0 (iPhone; CPU iPhone OS 1%d like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Mobile/15E148",
		"Mozilla/5.0 (X11; Linux x86_64; rv:1%d.0) Gecko/20100101 Firefox/128.0", "curl/8.%d.0",
	}
	w.lines++
	return fmt.Sprintf("%d.%d.%d.%d - - [%s] \"GET %s HTTP/1.1\" %d %d \"https://example.org/%x\" \"%s\" rt=0.%03d n=%d\n",
		byte(visitor), byte(visitor>>8), byte(visitor>>16), byte(visitor>>24), time.Unix(1_790_000_000+int64(w.lines/10), 0).UTC().Format("02/Jan/2006:15:04:05 -0700"),
		fmt.Sprintf(paths[page%5], page>>40), []int{200, 200, 200, 200, 304, 404}[r.IntN(6)], page>>8%90_000, skewed()>>44, fmt.Sprintf(agents[visitor>>32%4], visitor>>40%40), r.IntN(400), w.lines)
}

// appendTo adds whole lines of at least that many bytes to a file, and returns their size.
func (w *webLog) appendTo(tb testing.TB, path string, bytes int) (written int) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	must(tb, err)
	buffered := bufio.NewWriterSize(file, 1<<20)
	for written < bytes {
		size, _ := buffered.WriteString(w.next()) // Flush tells
		written += size
	}
	must(tb, buffered.Flush())
	must(tb, file.Close())
	return written
}

// measure runs one end until it exits, or until isDone says that it may be stopped.
func measure(b *testing.B, end string, cmd *exec.Cmd, bytes int, isDone func() bool) {
	started := time.Now()
	p := hubproc.Spawn(b, cmd)
	highest := p.WatchMemory()
	for !p.Exited() && !isDone() {
		time.Sleep(10 * time.Millisecond)
	}
	elapsed := time.Since(started)
	if !p.Exited() {
		p.Stop()
	} else if p.Wait() != 0 {
		b.Fatalf("%s failed", end)
	}
	b.ReportMetric(float64(bytes)/1e6/elapsed.Seconds(), end+"-MB/s")
	b.ReportMetric(float64(bytes)/1e6/(cmd.ProcessState.UserTime()+cmd.ProcessState.SystemTime()).Seconds(), end+"-MB/cpu-s")
	b.ReportMetric(highest().PeakMB, end+"-peak-MB")
}

func never() bool { return false }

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
				measure(b, "send", send, load.files*load.fileBytes, never)
				measure(b, "recv", r.command("recv", "--until-drained", r.target), load.files*load.fileBytes, never)
			}
		})
	}
}

// BenchmarkFollow learns that the follower is done from its status, which may be a second late.
func BenchmarkFollow(b *testing.B) {
	log := filepath.Join(b.TempDir(), "access.log")
	size := newWebLog().appendTo(b, log, 768<<20)
	for _, hubs := range []int{1, 2} {
		b.Run(fmt.Sprint(hubs, "-hubs"), func(b *testing.B) {
			r := newRig(b, hubs, "--on-full=reject", "--ttl=0", "--capacity=512MiB")
			for b.Loop() {
				syscall.Sync()
				measure(b, "follow", r.command("follow", log), size, func() bool {
					status, _ := os.ReadFile(filepath.Join(r.home, "slimrelay/follow/status.json")) // there is none at first
					return strings.Contains(string(status), fmt.Sprintf(`"done_bytes":%d,`, size))
				})
				measure(b, "recv", r.command("recv", "--until-drained", r.target), size, never)
				if hashFile(b, filepath.Join(r.target, "access.log")) != hashFile(b, log) {
					b.Fatal("the log differs")
				}
			}
		})
	}
}
