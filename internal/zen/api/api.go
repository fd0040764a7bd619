// Package api is what slimhub asks of a Zenoh engine: the options, messages and calls that both
// engines share. Only code under internal/zen, and a fleet's router, imports it. Of the engines it
// knows only the types that the hooks pass. It keeps no state.
package api

import (
	"context"
	"errors"
	"time"
)

// Errors to test for with [errors.Is].
var (
	// ErrClosed is returned by every call on a closed session.
	ErrClosed = errors.New("the Zenoh session is closed")
	// ErrStuckPeer is Close's error when it gave up waiting.
	ErrStuckPeer = errors.New("a peer that does not read kept the Zenoh session from closing")
	// ErrUnreachable and ErrTurnedAway say why a client could not open its session.
	ErrUnreachable = errors.New("nothing listens there")
	ErrTurnedAway  = errors.New("it listens, and turned this connection away")
)

// A Session is an open Zenoh session. Its methods may be called from any goroutine.
//
// Callbacks run as messages are read, several at once. One that blocks stalls its link, and on
// zenoh-c perhaps others. A session never hears its own puts and gets.
type Session interface {
	// Put sends one message. The slices are the caller's again when it returns.
	Put(key, payload, attachment []byte, qos QoS) error
	// PutBatch sends the batch in order, and empties it for reuse. qos.Flush applies to the last message.
	PutBatch(b *Batch, qos QoS) error
	// Delete sends a Zenoh delete, and waits for room as a blocking put does.
	Delete(key []byte) error
	// Subscribe calls handle for each put or delete whose key intersects key.
	Subscribe(key string, handle func(Sample)) (*Declaration, error)
	// Serve calls handle for each get whose key intersects key.
	Serve(key string, handle func(Query)) (*Declaration, error)
	// Ask starts a get. It calls handle for each reply and then, unless it fails, done once.
	// Both are callbacks. With no queryable in reach, done comes at once.
	Ask(r Request, handle func(Reply), done func()) error
	// Get is Ask that waits for the last reply, or for ctx to end.
	// handle is called for one reply at a time, and never after Get has returned.
	Get(ctx context.Context, r Request, handle func(Reply)) error
	// WatchSubscribers calls changed(true) when the first remote subscriber matches key, and
	// changed(false) when the last has gone. The first call may come before it returns.
	// changed must not declare anything.
	WatchSubscribers(key string, changed func(matching bool)) (*Declaration, error)
	// WatchQueryables calls changed, in order, for each key that intersects key: when the first remote queryable
	// on it comes, and when the last has gone or its link has ended. It is otherwise like WatchSubscribers.
	// zenoh-c fails with [errors.ErrUnsupported].
	WatchQueryables(key string, changed func(key string, present bool)) (*Declaration, error)
	// Network describes the session's links as they are now.
	Network() Network
	// Close ends every declaration, sends what is queued and closes the links. Unblock callbacks
	// first. If a stuck peer holds it up, it returns ErrStuckPeer after a short wait.
	Close() error
}

// A Declaration is a subscription, a queryable or a watch on subscribers.
type Declaration struct {
	// Close ends the declaration and waits for its running callbacks, so it must not be called from one.
	Close func()
}

// Network describes a session's links. A figure that the engine cannot know is zero.
type Network struct {
	// Connections counts the open links, accepted or dialled.
	Connections int
	// Uplinks has one for each endpoint in Connect.
	Uplinks []Uplink
	// CertificateExpiry is when the first of the session's own certificates, or its authority, expires.
	CertificateExpiry time.Time

	// RefusedLinks counts, since Open, the handshakes that failed and the connections over a limit.
	RefusedLinks uint64
	// BrokenLinks counts the links that were closed for bad input, for silence or for not reading.
	BrokenLinks uint64
	// DeniedMessages counts those that the access rules stopped.
	DeniedMessages uint64
	// UnsentMessages counts those that were dropped: for a full queue, for their size, or for an unusable key.
	UnsentMessages uint64
	// UplinkInBytes and UplinkOutBytes count the IP bytes of the links that were dialled, with an estimate of the headers.
	UplinkInBytes, UplinkOutBytes uint64
	// WastedBytes counts what had crossed of the messages that the end of a link cut short.
	WastedBytes uint64
}

// An Uplink is an endpoint that the session dials.
type Uplink struct {
	// Endpoint is given without its options, which may hold a secret.
	Endpoint string
	Up       bool
	// Cause is why it is down, if that is known.
	Cause error
}
