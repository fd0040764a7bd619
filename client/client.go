// Package client sends chunks to slimhub hubs and consumes them.
//
// A [Sender] keeps each chunk until some hub has it on disk. [Consume] hands
// chunks to a handler, and confirms them once it has succeeded. Both work with
// any number of hubs, reached directly or through Zenoh routers, and go on by
// themselves as hubs start, die and come back. [Status] asks hubs how they are.
//
// Delivery is at least once, and in no promised order. The package does not
// encrypt: a chunk is stored as it is given.
//
// It needs no C when built with CGO_ENABLED=0.
package client

// This package checks options and calls the handler. The work is done below it: internal/reach
// knows the hubs, and client/internal/send and client/internal/consume move the chunks.

import (
	"log/slog"

	"slimhub/client/internal/send"
	"slimhub/internal/creds"
	"slimhub/internal/reach"
)

// ID is a chunk's blind id. Hubs take two chunks with one id for the same chunk.
type ID = [16]byte

// Errors to test for with [errors.Is].
var (
	ErrNoHub    = reach.ErrNoHub
	ErrClosed   = send.ErrClosed
	ErrEmpty    = send.ErrEmpty
	ErrTooLarge = send.ErrTooLarge
)

// Options say which hubs to use. The zero value uses a hub on this machine.
type Options struct {
	// Connect lists Zenoh endpoints of hubs or routers, and all are used at once.
	// The default is those in ZenohConfigFile, else tcp/127.0.0.1:7447.
	Connect []string
	// ZenohConfigFile names a Zenoh JSON5 file, for TLS or a password.
	ZenohConfigFile string
	// Hubs limits the client to the hubs with these ids, as where several sites
	// share a router. The default is every hub in reach.
	Hubs []string
	// Log is told of hubs that come and go, and of what keeps them out of reach. It is
	// written to in the background, so a stalled one stops nothing. The default is silence.
	Log *slog.Logger
	// CredsFile names a file from slimfleet. A consumer's or a monitor's gives the router to dial, unless
	// Connect does. An edge's leads to that node's own hub. A consumer then tells chunks apart by hub and id,
	// since one node's id must not pass for another's. It needs a build with CGO_ENABLED=0.
	CredsFile string
}

// reach checks the options, and connects to nothing yet. It replaces o.Log with one that never waits.
// Unless it fails, call flushLog last of all.
func (o *Options) reach(roles ...creds.Role) (hubs *reach.Hubs, flushLog func(), err error) {
	o.Log, flushLog = inBackground(o.Log)
	hubs, err = reach.New(reach.Options(*o), roles...)
	if err != nil {
		flushLog()
	}
	return hubs, flushLog, err
}
