// The peers: who is compared, and how each is started.

package main

import (
	"slimhub/bench/internal/rig"
)

const (
	slimhub           = "slimhub"
	slimhubShared     = "slimhub-shared"
	slimhubPlain      = "slimhub-plain"
	slimhubFull       = "slimhub-full"
	slimhubFullShared = "slimhub-full-shared"
	jsSync            = "jetstream-sync"
	jsSyncBatch       = "jetstream-sync-batch"
	jsDefault         = "jetstream"
	jsDefaultBatch    = "jetstream-batch"
	bareSync          = "bare-sync"
	bareBuffered      = "bare-buffered"
	bareBufferedTwo   = "bare-buffered-two"
	bareDirect        = "bare-direct"
	bareDirectTwo     = "bare-direct-two"
)

// A place is a program of slimhub, the folder that holds nats-server, and a folder for a server's data.
type place struct {
	slimhub, tools, dir string
	// tls is set for a workload that uses mutual TLS.
	tls *certificates
}

// bareLoops are the peers whose best is the disk's limit. Each has as many bytes in flight as a sender.
var bareLoops = map[string]rig.BareLoop{
	bareBuffered:    {Writers: 1, WriteBytes: 4 << 20},
	bareBufferedTwo: {Writers: 2, WriteBytes: 2 << 20},
	bareDirect:      {Writers: 1, WriteBytes: 4 << 20, Direct: true},
	bareDirectTwo:   {Writers: 2, WriteBytes: 2 << 20, Direct: true},
}

// server is one peer's process, and the way to reach it.
type server struct {
	rig.Server
	*rig.Process
}

type peer struct {
	name string
	// title and colour are for the plot.
	title, colour string
	// prepare is nil for a peer that has no server.
	prepare func(place) server
}

var peers = []peer{
	{slimhub, "slimhub, single file (durable)", "#0b6e4f", hubPeer(rig.Ways{})},
	{slimhubShared, "", "", hubPeer(rig.Ways{Shared: true})},
	{slimhubPlain, "slimhub, single file, plain puts (durable)", "#93d3b5", hubPeer(rig.Ways{Plain: true})},
	{slimhubFull, "slimhub, full edition (durable)", "#4fb286", hubPeer(rig.Ways{})},
	{slimhubFullShared, "", "", hubPeer(rig.Ways{Shared: true})},
	{jsSync, "JetStream, sync_interval: always (durable)", "#1f5fa8", jetStreamPeer(true, singly)},
	{jsSyncBatch, "JetStream, sync_interval: always, atomic batches (durable)", "#6fa3dc", jetStreamPeer(true, atomic)},
	{jsDefault, "JetStream default (ACKs before it syncs)", "#c8641b", jetStreamPeer(false, singly)},
	{jsDefaultBatch, "JetStream default, fast batches (ACKs before it syncs)", "#eeab6e", jetStreamPeer(false, flowing)},
	{bareSync, "", "", nil},
	{bareBuffered, "", "", nil},
	{bareBufferedTwo, "", "", nil},
	{bareDirect, "", "", nil},
	{bareDirectTwo, "", "", nil},
}

func hubPeer(ways rig.Ways) func(place) server {
	return func(at place) server {
		hub := rig.NewHub(at.slimhub, at.dir, capacityBytes)
		hub.Ways = ways
		if c := at.tls; c != nil {
			hub.UseTLS(c.ZenohFile(c.server, true), c.ZenohFile(c.client, true))
		}
		return server{hub, hub.Process}
	}
}
