// Package segment stores chunks in a ring of fixed-size files, and gets them back after a crash.
//
//	segment-NNNNN.slim   | header, twice | directory | record | record | ...     stale bytes |
//	                     0               4096        dataOffset
//	ring.slim            | state, twice | checkpoint of segment 0, twice | checkpoint of segment 1, twice | ...
//
// One segment is open for appending. When it is full it is sealed: its directory is written, so
// that a restart need not read its records. A checkpoint says which of a segment's records are settled
// (confirmed, evicted, expired or damaged), and how far the segment is known to be synced. A segment
// with no pending record is free, and is reused under a new generation, which every checksum
// includes. docs/internals/format.md has the bytes, and recovery case by case.
//
// Bytes are "sound" if their checksum holds. A "group" is a run of neighbouring records in one segment,
// which is as closely as the index knows where an id is.
//
// It imports only internal/vfs and its cell.
//
// # Errors
//
// There are three kinds, and each has its own consequence.
//
//	[Damage]          bytes were read and are wrong   Salvage gives those chunks up
//	[vfs.ReadError]   a read or an open failed        nothing has changed; the ring stays in use
//	any other         a write or a sync failed, or    only Abandon may be called; a failed
//	                  the ring's files have moved     sync is never retried
//
// # Concurrency
//
// One goroutine at a time, the writer, calls the methods of [Ring]. Each [Reader] may be used by
// another. Readers see only synced records, and take Ring.mu only to look at memory, so no read from
// the disk holds up the writer. A segment can therefore be reused under a reader, which notices
// because the checksum fails and the record is no longer pending.
// Ring.mu is the only lock.
package segment

// ID is a blind id.
type ID = [16]byte
