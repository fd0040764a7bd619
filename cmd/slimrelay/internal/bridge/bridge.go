// Package bridge carries Zenoh samples as a stream: it subscribes at one end, and publishes at the other.
// It imports zen, keyexpr, wire, wakeup, vfs/tree, format, outbound, store and stream.
//
// At the sending end, queue.mu guards what Zenoh's callbacks hand to the sender.
// At the other, the caller's lock guards a Publisher, and its watches are atomic.
package bridge

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"slimhub/cmd/slimrelay/internal/format"
	"slimhub/internal/wire"
	"slimhub/internal/zen"
	"slimhub/internal/zen/keyexpr"
)

// Local says how to meet the Zenoh programs whose traffic is carried.
type Local struct {
	Connect, Listen []string
	ConfigFile      string
	// Keys are key expressions. Samples outside them are neither sent nor published.
	Keys []string
}

// Options returns the options of the local session.
func (l Local) Options(log *slog.Logger) zen.Options {
	options := zen.Options{Connect: l.Connect, Listen: l.Listen, File: l.ConfigFile, MaxPayloadBytes: 2 * format.SampleBytesMax, Log: log}
	if len(l.Listen) == 0 && l.ConfigFile == "" {
		options.Mode = "client" // a router does not relay between two peers
	}
	return options
}

// open waits for an endpoint that is not there yet. Once open, a session reconnects by itself.
func (l Local) open(ctx context.Context, log *slog.Logger) (*zen.Session, error) {
	for warned := false; ; warned = true {
		session, err := zen.Open(l.Options(log))
		if !errors.Is(err, zen.ErrUnreachable) {
			return session, err
		}
		if !warned {
			log.Warn("cannot reach the local Zenoh session, and will keep trying", "cause", err)
		}
		select {
		case <-ctx.Done():
			return nil, errors.Join(context.Cause(ctx), err)
		case <-time.After(250 * time.Millisecond):
		}
	}
}

// hubKeys are never carried. A relay that heard its own chunks would send them
// round for ever, and one that published a confirmation would settle a chunk.
var hubKeys = []string{
	wire.InKeys(wire.AnyHub), wire.AckKeys, wire.NackKeys, wire.DeliveryKeys(wire.AnyHub),
	wire.ConsumedKey(wire.AnyHub), wire.ReplayKey(wire.AnyHub),
}

func anyIncludes(expressions []string, key []byte) bool {
	return slices.ContainsFunc(expressions, func(expression string) bool { return keyexpr.Includes(expression, key) })
}

func anyIntersects(expressions []string, key []byte) bool {
	return slices.ContainsFunc(expressions, func(expression string) bool { return keyexpr.Intersects(expression, key) })
}
