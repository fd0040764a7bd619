// One cell: a link, the processes at its ends, and what is measured of them.

package main

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"slimhub/internal/testing/child"
	"slimhub/internal/testing/slowlink"
)

// outage is how long a dropping link stays down each time.
const outage = 2 * time.Second

type cell struct {
	*slowlink.Link
	dir       string
	processes []*child.Process
	// chunkBytes and chunks describe a backlog that outlasts the measurement.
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
	// cost is the TCP payload on the link for each byte that arrived.
	cost float64
	// longestGap is the longest time with no arrival, which on a dropping link includes the outage.
	longestGap time.Duration
	daily      slowlink.Traffic
}

func (o outcome) against(bare outcome) string {
	if o.bytesPerSecond == 0 {
		return "stuck"
	}
	return fmt.Sprintf("%.0f%%, %.2f", 100*o.bytesPerSecond/bare.bytesPerSecond, o.cost)
}

// measureFlow measures from one arrival to another, so that no chunk counts in part.
func measureFlow(r route, start func(*cell), chunkBytes int64) (o outcome) {
	crossing := time.Duration(float64(chunkBytes*8) / float64(r.BitsPerSecond) * float64(time.Second))
	warmUp, length := 2*time.Second+12*r.RoundTrip, max(6*time.Second, 15*r.RoundTrip, 3*r.dropEvery)
	if r.BitsPerSecond <= 10e6 {
		warmUp, length = 20*time.Second, max(length, 90*time.Second, crossing*3/2)
	}
	patience := time.Minute + 2*crossing
	c := newCell(r.Shape)
	defer c.close()
	c.chunkBytes, c.chunks = chunkBytes, 8+int64((warmUp+length).Seconds()+1)*r.BitsPerSecond/8/chunkBytes
	start(c)

	deadline, drops := time.Now().Add(patience), time.Tick(r.dropEvery)
	var begun time.Time
	var first, last arrival
	for first.at.IsZero() || last.at.Sub(first.at) < length {
		select {
		case <-drops:
			c.Drop(outage, true)
		case <-time.After(time.Until(deadline)):
			return outcome{}
		case next := <-c.arrivals:
			if begun.IsZero() {
				begun = next.at.Add(-crossing)
			}
			if !first.at.IsZero() {
				o.longestGap = max(o.longestGap, next.at.Sub(last.at))
			} else if next.at.Sub(begun) >= warmUp {
				first = next
			}
			last, deadline = next, next.at.Add(patience)
		}
	}
	arrived := float64(last.bytes - first.bytes)
	o.bytesPerSecond, o.cost = arrived/last.at.Sub(first.at).Seconds(), float64(last.traffic.PayloadBytes-first.traffic.PayloadBytes)/arrived
	return o
}

// measureIdle meters a link once all have connected, and scales that to a day.
func measureIdle(start func(*cell)) outcome {
	c := newCell(slowlink.Shape{BitsPerSecond: 2e6, RoundTrip: 80 * time.Millisecond})
	defer c.close()
	start(c)
	time.Sleep(30 * time.Second)
	before := c.Traffic()
	time.Sleep(*idleTime)
	after, times := c.Traffic(), int64(24*time.Hour / *idleTime)
	for _, p := range c.processes {
		if p.Exited() && !p.ProcessState.Success() || before.PayloadBytes == 0 {
			check(fmt.Errorf("%s has failed, or the node has not connected: see the logs in %s", strings.Join(p.Args, " "), c.dir))
		}
	}
	return outcome{daily: slowlink.Traffic{IPBytes: (after.IPBytes - before.IPBytes) * times, PayloadBytes: (after.PayloadBytes - before.PayloadBytes) * times}}
}
