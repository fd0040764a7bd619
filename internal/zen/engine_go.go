//go:build !cgo || purego || goengine

package zen

import "slimhub/internal/zen/session"

// Engine names the engine of this build.
const Engine = "go"

// PacedBytes is how much a Paced caller may have on a link before it has seen the link carry more.
// It keeps chunks free to move when a slow link is lost.
const PacedBytes int64 = 2 << 20

// A Session is an open Zenoh session.
type Session = session.Session

// Open opens a session. A peer or router goes on trying its Connect endpoints in the
// background, so success does not mean that anyone is there.
func Open(o Options) (*Session, error) { return session.Open(o) }

// Check validates o, and the files that it names, without opening a socket.
func Check(o Options) (Settings, error) { return session.Check(o) }

// TuneProcess does nothing, since this engine has no settings for the whole process.
func TuneProcess() {}
