// Package store owns all that a hub keeps on disk: the ring, the index of its pending ids, the
// acknowledged set and the list of losses. It keeps them in step, and hides the order of their
// writes. When to evict, merge or expire is the caller's business.
//
// It imports segment, index, internal/vfs and internal/logged, and nothing above them.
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
// One goroutine at a time, the writer, calls the methods of [Store], except those that say otherwise.
// A [Cursor] reads beside it. Three locks guard what both see, and none is held while another is
// taken or the disk is used: the ring's own, lossLog.mu and unreadableRuns.mu.
package store

// ID is a blind id.
type ID = [16]byte
