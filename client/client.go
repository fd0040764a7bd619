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
// Of slimhub it imports only internal/wire, internal/zen and internal/wakeup. It needs
// no C when built with CGO_ENABLED=0.
//
// A Sender's state is guarded by its one mutex, and so is a consumer's. Neither is held
// across a call into Zenoh. The mutexes of a link and of the copy detector come after those,
// and the log's comes last.
package client

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"slimhub/internal/wire"
	"slimhub/internal/zen"
)

// ID is a chunk's blind id. Hubs take two chunks with one id for the same chunk.
type ID = [16]byte

// Errors to test for with [errors.Is].
var (
	ErrNoHub    = errors.New("no hub answered")
	ErrClosed   = errors.New("the sender is closed")
	ErrEmpty    = errors.New("the chunk is empty")
	ErrTooLarge = errors.New("the chunk is too large")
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
}

// links checks the options, and returns links that are not open yet.
//
// Each endpoint gets a session of its own, in Zenoh's client mode. That is the
// one mode for which every router and hub forwards with scouting off, and it
// keeps a stuck endpoint from holding up the others.
func (o Options) links(log *backgroundLog) ([]*link, error) {
	for _, hub := range o.Hubs {
		if err := wire.CheckHubID(hub); err != nil {
			return nil, fmt.Errorf("hub %q: %w", hub, err)
		}
	}
	whole := zen.Options{Connect: o.Connect, File: o.ZenohConfigFile, Paced: true} // see backlog.go
	settings, err := zen.Check(whole)
	if err != nil {
		return nil, err
	}
	copies := &copyDetector{log: log.logger()}
	if len(settings.Listen) > 0 || len(settings.Connect) == 0 {
		// The file asks to listen or to scout, which only one session can do.
		whole.Log = log.logger()
		return []*link{newLink(o.ZenohConfigFile, whole, o.Hubs, copies)}, nil
	}
	var links []*link
	for _, endpoint := range distinct(settings.Connect) {
		one := whole
		one.Mode, one.Connect = "client", []string{endpoint}
		name, _, _ := strings.Cut(endpoint, "#") // its options may hold a private key
		links = append(links, newLink(name, one, o.Hubs, copies))
	}
	return links, nil
}

// jitter spreads a pause over a quarter to either side, so that a fleet does not act in step.
func jitter(pause time.Duration) time.Duration { return pause*3/4 + rand.N(pause/2+1) }

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }
