// Package index answers "have I seen this blind id?" in about four bytes of memory for each id.
//
// A [Table] maps an id to the few coarse places where it may be stored. A hit is only a hint:
// the caller compares the whole id on disk. [Acked] is the acknowledged set, a file of fixed slots
// that is overwritten oldest first, with a Table of its own.
//
// It imports only internal/vfs and its cell, and knows nothing of segments. It has no lock: nothing
// here is safe for concurrent use.
package index

// ID is a blind id.
type ID = [16]byte
