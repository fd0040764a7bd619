// The trials that each give one figure: an idle link's bill, and what happens at the edges.

package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"slimhub/internal/testing/child"
	"slimhub/internal/testing/resident"
	"slimhub/internal/testing/slowlink"
)

var cellular = slowlink.Shape{BitsPerSecond: 2e6, RoundTrip: 80 * time.Millisecond}

// idlers leave a node's uplink idle, with somebody waiting behind the router.
var idlers = map[string]func(*cell){
	"TCP, a worker":         func(c *cell) { c.recv(c.dialOut(), "--shared") },
	"TCP, a plain consumer": func(c *cell) { c.recv(c.dialOut()) },
	"TCP, a worker and 20 more hubs": func(c *cell) {
		c.recv(c.dialOut(), "--shared")
		for n := range 20 {
			c.serve(c.BackEnd, fmt.Sprint("other-", n), "--listen", fmt.Sprint("tcp/127.0.0.1:", 7500+n), "--connect", local, "--capacity", "64MiB")
		}
	},
	"TCP, slimrelay recv": func(c *cell) {
		key := filepath.Join(c.dir, "key")
		c.await(c.run(c.BackEnd, "slimrelay", "keygen", key))
		c.dialOut()
		c.run(c.BackEnd, "slimrelay", "recv", "--key", key, filepath.Join(c.dir, "copy"))
	},
	"TLS, a worker": func(c *cell) { c.recv(c.dialOutByTLS(), "--shared") },
	"TLS, two workers": func(c *cell) {
		flags := c.dialOutByTLS()
		c.recv(flags, "--shared")
		c.recv(flags, "--shared")
	},
	"slimfleet, a worker": func(c *cell) { c.recv(c.fleet(), "--shared") },
	"NATS leaf":           ways["NATS leaf"],
}

// dialOut and the next two start a router and a node's hub. They return the flags that lead a consumer to that router.
func (c *cell) dialOut() []string {
	c.router()
	c.hub(c.Node, local, "--connect", endpoint(c.BackEnd))
	return []string{"--connect", local}
}

// dialOutByTLS uses the files of examples/dial-out, with this cell's folder in their paths.
func (c *cell) dialOutByTLS() []string {
	dir, script, address := filepath.Join(c.dir, "tls"), filepath.Join(*examples, "access/mtls/make-certs.sh"), "tls/"+c.BackEnd.IP+":7447"
	c.await(c.start(c.BackEnd, script, "--authority", dir))
	for _, holder := range [][]string{{"router", "IP:" + c.BackEnd.IP}, {"edge"}, {"consumer"}} {
		c.await(c.start(c.BackEnd, script, append([]string{"--add", dir}, holder...)...))
	}
	config := func(example string) string {
		file := filepath.Join(dir, filepath.Base(example))
		check(os.WriteFile(file, []byte(strings.ReplaceAll(string(must(os.ReadFile(filepath.Join(*examples, example)))), "/etc/slimhub", dir)), 0o600))
		return file
	}
	c.serve(c.BackEnd, "router", "--zenoh-config", config("dial-out/router.json5"), "--capacity", "64MiB")
	c.hub(c.Node, local, "--connect", address, "--zenoh-config", config("dial-out/edge.json5"), "--shared-key=off")
	return []string{"--connect", address, "--zenoh-config", config("access/mtls/consumer.json5"), "--hub", hubID}
}

func (c *cell) fleet() []string {
	dir := filepath.Join(c.dir, "fleet")
	c.await(c.run(c.BackEnd, "slimfleet", "init", dir, "--router", c.BackEnd.IP+":7447"))
	c.await(c.run(c.BackEnd, "slimfleet", "add", dir, hubID, "--role", "edge"))
	c.await(c.run(c.BackEnd, "slimfleet", "add", dir, "office", "--role", "consumer"))
	c.run(c.BackEnd, "slimfleet", "serve", filepath.Join(dir, "router"), "--state", filepath.Join(c.dir, "state"), "--http", "9448")
	c.hub(c.Node, local, "--creds", filepath.Join(dir, hubID+".creds"))
	return []string{"--creds", filepath.Join(dir, "office.creds")}
}

// recv starts a consumer, and returns its folder.
func (c *cell) recv(connection []string, flags ...string) string {
	dir := filepath.Join(c.dir, fmt.Sprint("received-", len(c.processes)))
	c.run(c.BackEnd, "slimhub", append(append([]string{"recv", dir}, connection...), flags...)...)
	return dir
}

// measureIdle meters a link once all have connected, and scales that to a day.
func measureIdle(start func(*cell)) string {
	c := newCell(cellular)
	defer c.close()
	start(c)
	time.Sleep(40 * time.Second)
	before := c.Traffic()
	time.Sleep(*idleTime)
	after, perDay := c.Traffic(), (24*time.Hour).Seconds()/idleTime.Seconds()/1e6
	for _, p := range c.processes {
		if p.Exited() && !p.ProcessState.Success() || before.PayloadBytes == 0 {
			check(fmt.Errorf("%s has failed, or the node has not connected: see the logs in %s", strings.Join(p.Args, " "), c.dir))
		}
	}
	return fmt.Sprintf("%.2f MB a day of TCP payload, %.2f of IP bytes", float64(after.PayloadBytes-before.PayloadBytes)*perDay, float64(after.IPBytes-before.IPBytes)*perDay)
}

var trials = map[string]func() string{
	"status through a full 64k@600ms":                statusThroughBacklog,
	"40 senders of 1 MiB, each on its own 320k@80ms": manySlowSenders,
	"a chunk after a quiet minute":                   func() string { return nextChunk(0) },
	"a chunk after 10 s of darkness while idle":      func() string { return nextChunk(10 * time.Second) },
}

func statusThroughBacklog() string {
	c := newCell(slowlink.Shape{BitsPerSecond: 64e3, RoundTrip: 600 * time.Millisecond})
	defer c.close()
	c.chunkBytes, c.chunks = 1<<20, 4
	c.drainByRouter("take")
	time.Sleep(20 * time.Second)
	var longest time.Duration
	for range 10 {
		time.Sleep(5 * time.Second)
		began := time.Now()
		c.await(c.run(c.BackEnd, "slimhub", "status", "--hub", hubID, "--timeout", "1m"))
		longest = max(longest, time.Since(began))
	}
	return fmt.Sprintf("%.1f s, the longest of 10", longest.Seconds())
}

func manySlowSenders() string {
	shape := slowlink.Shape{BitsPerSecond: 320e3, RoundTrip: 80 * time.Millisecond}
	c := newCell(shape)
	defer c.close()
	c.chunkBytes, c.chunks = 1<<20, 1
	c.serve(c.BackEnd, hubID, "--listen", everywhere, "--capacity", "256MiB")
	hub, links := c.processes[0], []*slowlink.Link{}
	for range 40 {
		link := must(c.Branch(shape))
		defer func() { check(link.Close()) }()
		links = append(links, link)
	}
	began, senders := time.Now(), []*child.Process{}
	for _, link := range links {
		senders = append(senders, c.play(link.Node, "fill", endpoint(link.BackEnd)))
	}
	var payloadBytes int64
	highest := resident.Watch(hub.Process.Pid)
	for i, sender := range senders {
		c.await(sender)
		payloadBytes += links[i].Traffic().PayloadBytes
	}
	return fmt.Sprintf("%.0f s, %.2f bytes for each byte, and %.0f MB of the hub's memory", time.Since(began).Seconds(), float64(payloadBytes)/(40<<20), must(highest()).AnonymousMB)
}

// nextChunk times a chunk from a local send to an idle worker's folder. In the dark the link carries nothing,
// and afterwards discards the old connection's packets in silence, so the node must dial from another port.
func nextChunk(dark time.Duration) string {
	c := newCell(cellular)
	defer c.close()
	c.chunkBytes, c.chunks = 1<<10, 1
	dir := c.recv(c.dialOutByTLS(), "--shared")
	time.Sleep(time.Minute)
	if dark > 0 {
		c.Drop(dark, false)
		time.Sleep(dark)
	}
	began := time.Now()
	c.play(c.Node, "fill", local)
	for time.Since(began) < 5*time.Minute {
		if files, _ := filepath.Glob(filepath.Join(dir, "[0-9a-f]*")); len(files) > 0 { // only the pattern could be wrong
			return fmt.Sprintf("%.1f s to the worker", time.Since(began).Seconds())
		}
		time.Sleep(10 * time.Millisecond)
	}
	return "stuck"
}
