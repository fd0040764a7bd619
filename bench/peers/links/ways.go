// The ways of moving chunks from the node to the back end. All settings are the defaults.

package main

import (
	"fmt"
	"os"
	"path/filepath"

	"slimhub/internal/testing/slowlink"
)

// Each host has its own ports, so these never clash.
const (
	local       = "tcp/127.0.0.1:7447"
	everywhere  = "tcp/0.0.0.0:7447"
	besideLocal = "tcp/127.0.0.1:7448"
)

func endpoint(h *slowlink.Host) string { return "tcp/" + h.IP + ":7447" }

var ways = map[string]func(*cell){
	"send": func(c *cell) {
		c.hub(c.BackEnd, everywhere)
		c.play(c.Node, "send", endpoint(c.BackEnd))
	},
	"send by a router": func(c *cell) {
		c.router()
		c.hub(c.BackEnd, besideLocal, "--connect", local)
		c.play(c.Node, "send", endpoint(c.BackEnd))
	},
	"push":             func(c *cell) { c.drain("push") },
	"take":             func(c *cell) { c.drain("take") },
	"push by a router": func(c *cell) { c.drainByRouter("push") },
	"take by a router": func(c *cell) { c.drainByRouter("take") },
	"NATS leaf": func(c *cell) {
		c.natsLeaf()
		c.await(c.play(c.Node, "nats-fill"))
		c.play(c.BackEnd, "nats-source")
	},
}

func bareTCP(c *cell) {
	c.play(c.BackEnd, "tcp-read")
	c.play(c.Node, "tcp-write", c.BackEnd.IP)
}

func (c *cell) drain(way string) {
	c.hub(c.Node, everywhere)
	c.await(c.play(c.Node, "fill", local))
	c.play(c.BackEnd, way, endpoint(c.Node))
}

func (c *cell) drainByRouter(way string) {
	c.dialOut()
	c.await(c.play(c.Node, "fill", local))
	c.play(c.BackEnd, way, local)
}

// hub starts the one hub that the clients use, with room for the whole backlog at the level Normal.
func (c *cell) hub(host *slowlink.Host, listen string, flags ...string) {
	capacity := 128<<20 + c.chunks*max(c.chunkBytes, 4<<10)*3/2
	c.serve(host, hubID, append(flags, "--listen", listen, "--capacity", fmt.Sprint(capacity))...)
	c.edge = c.processes[len(c.processes)-1]
}

func (c *cell) router() {
	c.serve(c.BackEnd, "router", "--mode", "router", "--listen", everywhere, "--capacity", "64MiB")
}

func (c *cell) serve(host *slowlink.Host, id string, flags ...string) {
	c.run(host, "slimhub", append([]string{"serve", "--hub-id", id, "--data-dir", filepath.Join(c.dir, id)}, flags...)...)
}

// natsLeaf starts a leaf node and a central server, each with JetStream in a domain of its own.
// The payload's limit admits the largest chunk, and the longer timeouts are needed on the slowest link.
func (c *cell) natsLeaf() {
	for _, server := range []struct {
		host       *slowlink.Host
		name, leaf string
	}{
		{c.BackEnd, "centre", "port: 7422, authorization {timeout: 20}"},
		{c.Node, "edge", `remotes: [{url: "nats-leaf://` + c.BackEnd.IP + `:7422", first_info_timeout: "20s"}]`},
	} {
		file := filepath.Join(c.dir, server.name+".conf")
		check(os.WriteFile(file, fmt.Appendf(nil, "max_payload: 2MB\nwrite_deadline: \"5m\"\njetstream {domain: %s, store_dir: %q}\nleafnodes {%s}\n",
			server.name, filepath.Join(c.dir, server.name), server.leaf), 0o644))
		c.start(server.host, *natsServer, "--config", file)
	}
}
