// One cell: a link, the processes at its ends, and what is measured of them.

package main

import (
	"bufio"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"slimhub/internal/testing/child"
	"slimhub/internal/testing/resident"
	"slimhub/internal/testing/slowlink"
)

const (
	// outage is how long a dropping link stays down each time.
	outage = 2 * time.Second
	// Beyond lateShareMax a cell has measured the machine, and not the link.
	lateShareMax = 0.05
)

type cell struct {
	*slowlink.Link
	dir       string
	processes []*child.Process
	// edge is the hub that the clients use, if there is one.
	edge *child.Process
	// chunkBytes and chunks describe the backlog.
	chunkBytes, chunks int64
	arrivals           chan arrival
}

// An arrival is a moment at which more bytes were safe at the far end.
type arrival struct {
	at      time.Time
	bytes   int64
	traffic slowlink.Traffic
}

func newCell(shape slowlink.Shape) *cell {
	return &cell{Link: must(slowlink.New(shape)), dir: must(filepath.Abs(must(os.MkdirTemp(*scratch, "links-")))), arrivals: make(chan arrival, 1<<16)}
}

func (c *cell) close() {
	for _, p := range c.processes {
		p.Kill()
	}
	check(c.Close())
	if !*keep {
		check(os.RemoveAll(c.dir))
	}
}

// start runs a program until the cell ends. Each number that it prints is the total of the bytes that have arrived.
func (c *cell) start(host *slowlink.Host, program string, args ...string) *child.Process {
	cmd := host.Command(program, args...)
	log := must(os.Create(filepath.Join(c.dir, fmt.Sprintf("%d-%s.log", len(c.processes), filepath.Base(program)))))
	totals, stdout, err := os.Pipe()
	check(err)
	cmd.Env, cmd.Stdout, cmd.Stderr = child.Environ(), stdout, log
	p := must(child.Start(cmd))
	check(stdout.Close())
	check(log.Close())
	c.processes = append(c.processes, p)
	go func() {
		defer func() { _ = totals.Close() }()
		for lines := bufio.NewScanner(totals); lines.Scan(); {
			if total, err := strconv.ParseInt(lines.Text(), 10, 64); err == nil {
				c.arrivals <- arrival{time.Now(), total, c.Traffic()}
			}
		}
	}()
	return p
}

// run starts one of the project's programs.
func (c *cell) run(host *slowlink.Host, program string, args ...string) *child.Process {
	return c.start(host, filepath.Join(*programs, program), args...)
}

// play starts this program in one of its roles, which get the backlog's size first.
func (c *cell) play(host *slowlink.Host, role string, args ...string) *child.Process {
	return c.start(host, must(os.Executable()), append([]string{role, fmt.Sprint(c.chunkBytes), fmt.Sprint(c.chunks)}, args...)...)
}

func (c *cell) await(p *child.Process) {
	if <-p.Done; !p.ProcessState.Success() {
		check(fmt.Errorf("%s failed: see the logs in %s", p.Cmd, c.dir))
	}
}

type outcome struct {
	bytesPerSecond float64
	// arrivedBytes and payloadBytes count from the link's first packet to the last arrival. If the backlog
	// was finished, nothing was in flight at either end.
	arrivedBytes, payloadBytes int64
	finished                   bool
	// resume is the longest time from the link's return to an arrival, less what one chunk takes to cross.
	drops  int
	resume time.Duration
	// memoryMB is the most anonymous memory that the hub was seen to have.
	memoryMB float64
	// lateShare is the share of the link's bytes that were carried late.
	lateShare float64
}

func (o outcome) cost() float64 { return float64(o.payloadBytes) / float64(o.arrivedBytes) }

func (o outcome) against(bare outcome) string {
	if max(o.lateShare, bare.lateShare) > lateShareMax {
		return "machine too busy"
	}
	if o.bytesPerSecond == 0 {
		return "stuck"
	}
	bound := "≤ "
	if o.finished {
		bound = ""
	}
	return fmt.Sprintf("%.0f%%, %s%.2f", 100*o.bytesPerSecond/bare.bytesPerSecond, bound, o.cost())
}

// afterDrops compares with the same cell on a link that stays up.
func (o outcome) afterDrops(steady outcome) string {
	if o.bytesPerSecond == 0 || steady.bytesPerSecond == 0 || o.drops == 0 {
		return "stuck"
	}
	return fmt.Sprintf("%.1f s, %.0f kB", o.resume.Seconds(), max(o.cost()-steady.cost(), 0)*float64(o.arrivedBytes)/float64(o.drops)/1000)
}

// measureFlow moves a backlog. The rate is measured from one arrival to another, so that no chunk counts in part.
func measureFlow(r route, start func(*cell), chunkBytes int64) (o outcome) {
	crossing := time.Duration(float64(chunkBytes*8) / float64(r.BitsPerSecond) * float64(time.Second))
	warmUp, length := 2*time.Second+15*r.RoundTrip, max(6*time.Second, 35*r.RoundTrip)
	if r.BitsPerSecond <= 10e6 {
		warmUp, length = 20*time.Second, 2*time.Minute
	}
	c := newCell(r.Shape)
	defer c.close()
	c.chunkBytes, c.chunks = chunkBytes, max(3, max(int64((warmUp+length).Seconds()*float64(r.BitsPerSecond))/8, 900e3)/chunkBytes)
	start(c)

	begun := time.Now()
	timeUp := time.After(max(2*(warmUp+length), time.Duration(c.chunks)*crossing*4/3))
	drops, looks := time.Tick(r.dropEvery), time.Tick(100*time.Millisecond)
	var first, last arrival
	var returned time.Time // returned is when the link came back, until something has arrived since.
	for over := false; !over; {
		select {
		case <-drops:
			c.Drop(outage, true)
			o.drops, returned = o.drops+1, cmp.Or(returned, time.Now().Add(outage))
		case <-looks:
			if c.edge != nil {
				o.memoryMB = max(o.memoryMB, must(resident.Of(c.edge.Process.Pid)).AnonymousMB)
			}
		case <-timeUp:
			over = true
		case last = <-c.arrivals:
			if first.at.IsZero() || last.at.Sub(begun) < warmUp {
				first = last
			}
			if !returned.IsZero() && last.at.After(returned) {
				o.resume, returned = max(o.resume, last.at.Sub(returned)-crossing), time.Time{}
			}
			o.finished = last.bytes >= c.chunks*chunkBytes
			over = o.finished
		}
	}
	if !o.finished {
		last.at, last.traffic = time.Now(), c.Traffic() // a flow that has stopped must not look fast
	}
	if !first.at.IsZero() && last.bytes > first.bytes {
		o.bytesPerSecond = float64(last.bytes-first.bytes) / last.at.Sub(first.at).Seconds()
	}
	o.arrivedBytes, o.payloadBytes = last.bytes, last.traffic.PayloadBytes
	o.lateShare = float64(last.traffic.LateBytes) / float64(max(last.traffic.IPBytes, 1))
	return o
}
