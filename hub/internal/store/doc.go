// Package store owns all that a hub keeps on disk: the ring, the index of its pending ids, the
// acknowledged set and the list of losses. It keeps them in step, and hides the order of their
// writes. When to evict, merge or expire is the caller's business.
//
//	[Store]      takes chunks in, confirms and merges them, and flushes
//	[Discards]   gives chunks up: by eviction, by expiry, or for an operator
//	[Pending]    finds a chunk by its id or its seq, and gives up the damaged ones that it meets
//	[Losses]     counts, logs and keeps every loss
//
// Each uses only those below it. The package imports segment, index, internal/vfs and internal/logged.
//
// # The order of a flush
//
// Acknowledged set, then losses, then the ring's settled records, each synced before the next. A crash
// between them can repeat a delivery, but cannot hide a loss or forget a confirmed id whose chunk is gone.
// The next start settles what the losses name, so that no chunk is both lost and pending.
// A segment is reused only after a flush has recorded it as free.
//
// # Errors
//
// Damage never reaches the caller: the store gives those chunks up, records the loss, and reads on.
// An error for which [vfs.Unreadable] holds fails that call alone. After any other, call only Abandon.
//
// # Concurrency
//
// One goroutine at a time, the writer, calls the methods here, except those that say otherwise.
// Others read beside it through a [segment.Reader]. Two locks guard what both see, and neither is held
// while the other is taken or the disk is used: the ring's own, and Losses.mu.
package store

// ID is a blind id.
type ID = [16]byte
