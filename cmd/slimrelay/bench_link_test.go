//go:build !cgo || purego || goengine

// What a followed log costs on a node's uplink, and the same log through rsyslog: `make bench-relay`.

package main

import (
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"slimhub/internal/testing/hubproc"
)

// A meter is a proxy that stands for a node's uplink. It counts TCP's payload, in both directions.
type meter struct {
	address string
	bytes   atomic.Int64
}

type countingWriter struct {
	io.Writer
	bytes *atomic.Int64
}

func (w countingWriter) Write(p []byte) (int, error) {
	w.bytes.Add(int64(len(p)))
	return w.Writer.Write(p)
}

func newMeter(tb testing.TB, to string) *meter {
	m := &meter{address: hubproc.FreeAddress(tb)}
	listener, err := net.Listen("tcp", m.address)
	must(tb, err)
	tb.Cleanup(func() { _ = listener.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(countingWriter{to, &m.bytes}, from) // it ends with either side
		_, _ = to.Close(), from.Close()
	}
	go func() {
		for near, err := listener.Accept(); err == nil; near, err = listener.Accept() {
			if far, err := net.Dial("tcp", to); err == nil {
				go pass(far, near)
				go pass(near, far)
			} else {
				_ = near.Close()
			}
		}
	}()
	return m
}

// A shipper takes a log to a file at the back end. Each of parts starts a process, and those come in the order
// of the data: the one that reads the log, the one that keeps it on the node's disk, and the one at the back end.
type shipper struct {
	log, copy string
	uplink    *meter
	parts     [3]func() *hubproc.Process
}

// newSlimShipper is a node with its own hub, behind a fleet's router, with TLS.
func newSlimShipper(b *testing.B, followFlags ...string) (*shipper, *hubproc.Hub) {
	router := hubproc.FreeAddress(b)
	s := &shipper{uplink: newMeter(b, router)}
	f := newFleet(b, router, s.uplink.address)
	hub := f.serve("edge-1")[0]
	s.log, s.copy = filepath.Join(f.source, "access.log"), filepath.Join(f.target, "edge-1/access.log")
	s.parts[0] = func() *hubproc.Process {
		return hubproc.Spawn(b, f.on(hub, append([]string{"follow", s.log}, followFlags...)...))
	}
	s.parts[1] = func() *hubproc.Process {
		if hub.Exited() {
			hub.Start()
		}
		return hub.Process
	}
	s.parts[2] = func() *hubproc.Process { return hubproc.Spawn(b, f.office("--connect", "tls/"+router, f.target)) }
	return s, hub
}

// newRsyslogShipper is imfile, a disk queue and RELP, with no TLS. One process both reads the log and keeps the queue.
// The usual queue is in memory until that fills. If synced, it is all on disk, the queue and the output are synced,
// and the positions are saved after each batch.
func newRsyslogShipper(b *testing.B, synced bool) *shipper {
	root := os.Getenv("SLIMHUB_TEST_RSYSLOG")
	modules, _ := filepath.Glob(root + "/usr/lib/*/rsyslog")
	if root == "" || len(modules) != 1 {
		b.Fatal("SLIMHUB_TEST_RSYSLOG must name a folder with Debian's rsyslog and rsyslog-relp unpacked in it, as make bench-relay does")
	}
	dir, backEnd := b.TempDir(), hubproc.FreeAddress(b)
	s := &shipper{log: filepath.Join(dir, "access.log"), copy: filepath.Join(dir, "copy.log"), uplink: newMeter(b, backEnd)}
	start := func(name, settings string) func() *hubproc.Process {
		work := filepath.Join(dir, name)
		must(b, os.Mkdir(work, 0o755))
		must(b, os.WriteFile(work+".conf", fmt.Appendf(nil, "global(workDirectory=%q)\n%s", work, settings), 0o644))
		return func() *hubproc.Process {
			cmd := exec.Command(root+"/usr/sbin/rsyslogd", "-n", "-iNONE", "-M", modules[0]+"/", "-f", work+".conf")
			cmd.Env = append(os.Environ(), "LD_LIBRARY_PATH="+filepath.Dir(modules[0]))
			return hubproc.Spawn(b, cmd)
		}
	}
	port := func(address string) string { return address[strings.LastIndexByte(address, ':')+1:] }
	reading, queue, writing := "", `queue.type="LinkedList" queue.size="100000"`, ""
	if synced {
		reading, queue, writing = `persistStateAfterSubmission="on"`, `queue.type="Disk" queue.size="10000000" queue.syncQueueFiles="on" queue.checkpointInterval="1"`, `sync="on"`
	}
	// With RELP's default of 128 unanswered lines it passed 640 lines a second on loopback, whatever the queue.
	s.parts[0] = start("node", fmt.Sprintf(`module(load="imfile") module(load="omrelp")
input(type="imfile" file=%q tag="a" ruleset="out" %s)
ruleset(name="out" queue.filename="queue" queue.saveOnShutdown="on" %s) {
	action(type="omrelp" target="127.0.0.1" port=%q windowSize="1024" action.resumeRetryCount="-1" action.resumeInterval="1")
}`, s.log, reading, queue, port(s.uplink.address)))
	s.parts[2] = start("back-end", fmt.Sprintf(`module(load="imrelp")
template(name="line" type="string" string="%%msg:2:$%%\n")
input(type="imrelp" address="127.0.0.1" port=%q ruleset="in")
ruleset(name="in") { action(type="omfile" file=%q template="line" %s) }`, port(backEnd), s.copy, writing))
	return s
}

func (s *shipper) start() (running [3]*hubproc.Process) {
	for _, i := range []int{2, 1, 0} {
		if s.parts[i] != nil {
			running[i] = s.parts[i]()
		}
	}
	return running
}

func (s *shipper) copiedBytes() int {
	if info, err := os.Stat(s.copy); err == nil {
		return int(info.Size())
	}
	return 0
}

// await returns when the copy last grew, once it has that many bytes or has stood still for patience.
func (s *shipper) await(bytes int, patience time.Duration) time.Time {
	grewAt := time.Now()
	for size := 0; size < bytes && time.Since(grewAt) < patience; time.Sleep(10 * time.Millisecond) {
		if now := s.copiedBytes(); now != size {
			size, grewAt = now, time.Now()
		}
	}
	return grewAt
}

// warmUp sees one line through, so that what follows has no start of a process or a link in it.
func (s *shipper) warmUp(b *testing.B, lines *webLog) (running [3]*hubproc.Process, size int) {
	size = lines.appendTo(b, s.log, 1)
	running = s.start()
	hubproc.Eventually(b, "the first line", func() bool { return s.copiedBytes() == size })
	s.uplink.bytes.Store(0)
	return running, size
}

// BenchmarkShippers runs each from end to end: first a backlog, and then 2,000 lines a second under the same kills.
func BenchmarkShippers(b *testing.B) {
	for _, c := range []struct {
		name string
		new  func(*testing.B) *shipper
		// backlogBytes takes each a few seconds.
		backlogBytes int
	}{
		{"slimrelay", func(b *testing.B) *shipper { s, _ := newSlimShipper(b); return s }, 256 << 20},
		{"rsyslog", func(b *testing.B) *shipper { return newRsyslogShipper(b, false) }, 16 << 20},
		{"rsyslog-synced", func(b *testing.B) *shipper { return newRsyslogShipper(b, true) }, 2 << 20},
	} {
		b.Run(c.name+"/backlog", func(b *testing.B) {
			s, lines := c.new(b), newWebLog()
			running, size := s.warmUp(b, lines)
			for b.Loop() {
				running[0].Stop()
				backlog := lines.appendTo(b, s.log, c.backlogBytes)
				began := time.Now()
				s.parts[0]()
				took := s.await(size+backlog, 20*time.Second).Sub(began)
				if s.copiedBytes() < size+backlog {
					b.Fatalf("only %d of %d bytes came", s.copiedBytes(), size+backlog)
				}
				b.ReportMetric(float64(backlog)/1e6/took.Seconds(), "MB/s")
				b.ReportMetric(float64(s.uplink.bytes.Load())/float64(backlog), "link-bytes/log-byte")
			}
		})
		b.Run(c.name+"/kills", func(b *testing.B) {
			s, lines := c.new(b), newWebLog()
			running, _ := s.warmUp(b, lines)
			for b.Loop() {
				s.writeUnderKills(b, lines, running)
			}
		})
	}
}

func (s *shipper) writeUnderKills(b *testing.B, lines *webLog, running [3]*hubproc.Process) {
	random := rand.New(rand.NewPCG(1, 1))
	write := func(ticks int) {
		for range ticks {
			lines.appendTo(b, s.log, 4000)
			time.Sleep(10 * time.Millisecond)
		}
	}
	for kill := range 9 {
		part := kill % 3
		if s.parts[part] == nil {
			part = 0
		}
		write(30 + random.IntN(30))
		running[part].Kill()
		write(10)
		running[part] = s.parts[part]()
	}
	write(10)
	// Some may never come, so this waits for the last line, and then for the copy to stand still.
	last := fmt.Sprintf(" n=%d\n", lines.lines)
	var copied []byte
	for began := time.Now(); !strings.Contains(string(copied), last) && time.Since(began) < 40*time.Second; {
		s.await(1<<62, time.Second)
		copied, _ = os.ReadFile(s.copy) // it is there since the warm-up
	}
	seen, repeated := map[int]bool{}, 0
	for line := range strings.Lines(string(copied)) {
		if n, err := strconv.Atoi(strings.TrimSpace(line[strings.LastIndexByte(line, '=')+1:])); err == nil && seen[n] {
			repeated++
		} else if err == nil {
			seen[n] = true
		}
	}
	b.ReportMetric(float64(lines.lines), "lines")
	b.ReportMetric(float64(lines.lines-len(seen)), "lost")
	b.ReportMetric(float64(repeated), "repeated")
}

// BenchmarkQuietLog writes for a minute to several nodes at once, and scales what that cost to a day.
func BenchmarkQuietLog(b *testing.B) {
	const span = time.Minute
	var ready, writing sync.WaitGroup
	start := make(chan struct{})
	for _, c := range []struct {
		perSecond int
		linger    string
	}{{0, "1s"}, {1, "1s"}, {10, "1s"}, {1, "10s"}, {10, "10s"}, {1, "60s"}, {10, "60s"}, {1, "rsyslog"}, {10, "rsyslog"}} {
		var s *shipper
		var hub *hubproc.Hub
		if c.linger == "rsyslog" {
			s = newRsyslogShipper(b, false)
		} else {
			s, hub = newSlimShipper(b, "--linger="+c.linger)
		}
		// The first line is a backlog of its own, or it would linger too.
		lines := newWebLog()
		size := lines.appendTo(b, s.log, 200<<10)
		follower := s.start()[0]
		ready.Add(1)
		writing.Go(func() {
			s.await(size, time.Minute)
			ready.Done()
			<-start
			linkBefore, sizeBefore, storedBefore := s.uplink.bytes.Load(), size, uint64(0)
			if hub != nil {
				storedBefore = hub.Status().StoredTotal
			}
			began := time.Now()
			for i := range c.perSecond * int(span/time.Second) {
				time.Sleep(time.Until(began.Add(time.Duration(i) * time.Second / time.Duration(c.perSecond))))
				size += lines.appendTo(b, s.log, 1)
			}
			time.Sleep(time.Until(began.Add(span)))
			if hub != nil {
				follower.Signal(syscall.SIGTERM) // it sends what lingers
			}
			if s.await(size, 15*time.Second); s.copiedBytes() < size {
				b.Errorf("%+v: only %d of %d bytes came", c, s.copiedBytes(), size)
			}
			const perDay = float64(24*time.Hour/span) / 1e6
			text := fmt.Sprintf("%2d lines/s, linger %-7s: log %5.1f MB/day, link %5.1f MB/day", c.perSecond, c.linger,
				float64(size-sizeBefore)*perDay, float64(s.uplink.bytes.Load()-linkBefore)*perDay)
			if hub != nil {
				text += fmt.Sprintf(", %.0f chunks/day", float64(hub.Status().StoredTotal-storedBefore)*perDay*1e6)
			}
			b.Log(text)
		})
	}
	for b.Loop() {
		ready.Wait()
		close(start)
		writing.Wait()
	}
}
