//go:build cgo && !purego && !goengine

package zen

import "slimhub/internal/zen/zenohc"

// Engine names the engine of this build.
const Engine = "zenoh-go"

// PacedBytes is how much a Paced caller may have on a link before it has seen the link carry more.
// It fits the send queue of zenoh-c, whose 16 wire batches have 64 KiB each.
const PacedBytes int64 = 768 << 10

// A Session is an open Zenoh session.
type Session = zenohc.Session

// Open opens a session. A peer or router goes on trying its Connect endpoints in the
// background, so success does not mean that anyone is there.
func Open(o Options) (*Session, error) { return zenohc.Open(o) }

// Check validates o, and the files that it names, without opening a socket.
func Check(o Options) (Settings, error) { return zenohc.Check(o) }

// TuneProcess makes the process-wide settings that suit the engine. That is a program's
// choice and not a library's, so a program calls it before it opens its first session.
func TuneProcess() { zenohc.TuneProcess() }
