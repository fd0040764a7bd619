// Package hub holds slimhub's rules: accept, commit, ACK, deliver, confirm, evict, expire. It knows no
// network; front ends call it. What is on disk, and in which order it is written, is the business of
// hub/internal/store, and which chunk goes out next that of hub/internal/delivery. Beside those it
// imports only segment, index, internal/vfs and the helpers gauge, wakeup and logged.
//
// # The parts
//
// A [Hub] is a front for these. Each uses only those below it.
//
//	intake           stages chunks, and commits them                      put.go, commit.go
//	confirmations    queues confirmations, and applies them               confirm.go
//	operator         drops chunks                                         operator.go
//	walker, outlet   read chunks out, for pulls and for pushes and takes  walk.go, push.go
//	writer           runs one step at a time, and stops at a failure      writer.go
//	board            keeps the counts, and publishes the status           status.go
//	levels           expires, merges and evicts, and knows the level      levels.go
//
// # The pipeline
//
//	Put, PutBatch ─► staging (two buffers, swapped) ─► Commit: append, sync, answer
//	Confirm ───────► a queue ────────────────────────► Commit: a slice at a time
//	                                                   Tick:   expire, levels, flush
//	Push, Take, Pending, Snapshot ◄─ cursors over the ring's synced records
//
// Commit takes whatever was staged during the previous sync, so commits grow with load and a lone
// chunk waits for one sync only. No answer, a duplicate's included, is given before that sync has
// returned; commit.go explains how writing overlaps it. [Hub.Commit], [Hub.Tick] and [Hub.Deliver]
// are plain steps on an injected clock; [Hub.Run] and [Hub.Push] only call them.
// Whichever goroutine holds the writer's lock is "the writer", and while it runs Commit, "the committer".
//
// # Errors
//
// A read that fails is the error of that request alone. A write or a sync that fails, or a folder that
// is no longer where the next start would look, stops the hub for good.
//
// # Locks
//
// They are taken from the top down, and never upwards.
//
//	pusher            one Deliver at a time, and its buffer. It alone is held while a send blocks.
//	outlet.mu         the cursors of pushes, or of takes. A cursor that meets damage goes on to:
//	writer            the store's writer side, the levels and the totals; held for a whole step,
//	                  syncs included
//	staging.mu, confirmQueue.mu, board.mu, delivery's lock and the store's own
//	                  memory only, one at a time
//
// So Put, Status and a slow consumer neither wait for the disk nor hold it up.
package hub

// ID is a blind id.
type ID = [16]byte
