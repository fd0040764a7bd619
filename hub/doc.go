// Package hub holds slimhub's rules and the order of its writes: accept, commit, ACK, deliver,
// confirm, evict, expire. It knows no network; front ends call it.
//
// # The pipeline
//
//	Put, Confirm ─► staging (two buffers, swapped) ─► Commit: append, sync, answer
//	                                                  Tick:   expire, levels, flush
//	Push, Pending, Snapshot ◄─ cursors over the ring's synced records
//
// Commit takes whatever was staged during the previous sync, so batches grow with load and a lone
// chunk waits for one sync only. No answer, a duplicate's included, is given before that sync has
// returned; commit.go explains how writing overlaps it. [Hub.Commit], [Hub.Tick] and [Hub.Deliver] are plain steps on an injected clock;
// [Hub.Run] and [Hub.Push] only call them.
//
// # Locks
//
// Hub.writing is held for a whole step, syncs included, and guards the ring's writer side, the
// index and the levels. Staging, delivery and the published status each have a lock of
// their own that is never held across I/O, so Put, Status and a slow consumer neither wait for the
// disk nor hold it up.
//
// # The order of a flush
//
// Acknowledged set, then losses, then marks, each synced before the next. A crash between them can
// repeat a delivery or the report of a loss, but cannot hide a loss or forget a confirmed id whose
// chunk is gone.
package hub

// ID is a blind id.
type ID = [16]byte
