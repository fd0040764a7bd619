// The peers: who is compared, and how each is started.

package main

import (
	"slimhub/bench/internal/rig"
)

const (
	slimhub           = "slimhub"
	slimhubUnpaced    = "slimhub-unpaced"
	slimhubShared     = "slimhub-shared"
	slimhubPlain      = "slimhub-plain"
	slimhubFull       = "slimhub-full"
	slimhubFullShared = "slimhub-full-shared"
	jsSync            = "jetstream-sync"
	jsSyncBatch       = "jetstream-sync-batch"
	jsDefault         = "jetstream"
	jsDefaultBatch    = "jetstream-batch"
	bareSync          = "bare-sync"
)

// place is where a server runs.
type place struct {
	slimhub       string // the program
	tools         string // the folder that holds nats-server
	dir           string
	capacityBytes int64
}

// server is one peer's process, and the way to reach it.
type server struct {
	rig.Server
	*rig.Process
}

type peer struct {
	name, title string
	colour      string
	fullEdition bool
	prepare     func(place) (server, error) // nil where there is no server
}

var peers = []peer{
	{slimhub, "slimhub, single file (durable)", "#0b6e4f", false, hubPeer(rig.Ways{})},
	{slimhubShared, "slimhub, single file, shared consumer (durable)", "#2d906a", false, hubPeer(rig.Ways{Shared: true})},
	{slimhubUnpaced, "slimhub, single file, sender ignores `Warning` (durable)", "#2d906a", false, hubPeer(rig.Ways{Unpaced: true})},
	{slimhubPlain, "slimhub, single file, plain puts (durable)", "#93d3b5", false, hubPeer(rig.Ways{Plain: true})},
	{slimhubFull, "slimhub, full edition (durable)", "#4fb286", true, hubPeer(rig.Ways{})},
	{slimhubFullShared, "slimhub, full edition, shared consumer (durable)", "#4fb286", true, hubPeer(rig.Ways{Shared: true})},
	{jsSync, "JetStream, `sync_interval: always` (durable)", "#1f5fa8", false, jetStreamPeer(true, singly)},
	{jsSyncBatch, "JetStream, `sync_interval: always`, atomic batches (durable)", "#6fa3dc", false, jetStreamPeer(true, atomic)},
	{jsDefault, "JetStream default (ACKs before it syncs)", "#c8641b", false, jetStreamPeer(false, singly)},
	{jsDefaultBatch, "JetStream default, fast batches (ACKs before it syncs)", "#eeab6e", false, jetStreamPeer(false, flowing)},
	{bareSync, "One bare write and sync (no network)", "#333333", false, nil},
}

func hubPeer(ways rig.Ways) func(place) (server, error) {
	return func(at place) (server, error) {
		hub, err := rig.NewHub(at.slimhub, at.dir, at.capacityBytes)
		hub.Ways = ways
		return server{hub, hub.Process}, err
	}
}

func jetStreamPeer(syncAlways bool, usual publishing) func(place) (server, error) {
	return func(at place) (server, error) {
		js, err := newJetStream(at, syncAlways, usual)
		if err != nil {
			return server{}, err
		}
		return server{js, js.Process}, nil
	}
}
