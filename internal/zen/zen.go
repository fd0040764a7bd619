// Package zen is slimhub's only way to Zenoh. The build chooses one of two engines, and
// nothing outside this folder knows which:
//
//	zenohc   zenoh-go on libzenohc, in a build with cgo
//	session  Zenoh's wire protocol in Go, with CGO_ENABLED=0 or the tag goengine or purego
//
// [api.Session] documents the calls that both offer. Nothing here imports the rest of slimhub.
// This package keeps no state; each engine describes its own locks.
package zen

import "slimhub/internal/zen/api"

// The types of both engines, under the names by which the rest of slimhub knows them.
type (
	Options     = api.Options
	Settings    = api.Settings
	Declaration = api.Declaration
	Network     = api.Network
	Uplink      = api.Uplink
	Priority    = api.Priority
	QoS         = api.QoS
	Batch       = api.Batch
	Sample      = api.Sample
	Query       = api.Query
	Asker       = api.Asker
	Request     = api.Request
	Reply       = api.Reply
)

const (
	DefaultEndpoint       = api.DefaultEndpoint
	DefaultMaxConnections = api.DefaultMaxConnections

	Normal = api.Normal
	Urgent = api.Urgent
	Bulk   = api.Bulk
)

var (
	ErrClosed      = api.ErrClosed
	ErrStuckPeer   = api.ErrStuckPeer
	ErrUnreachable = api.ErrUnreachable
	ErrTurnedAway  = api.ErrTurnedAway
)

var _ api.Session = (*Session)(nil)
