// Package link is one Zenoh connection: its handshake, priorities, fragments and progress. It moves
// network messages and knows nothing of keys or routes. It imports codec, and nothing else of slimhub.
//
// An idle link costs one goroutine, which waits in [Link.Receive], and a buffer of 2 KiB. All else
// is borrowed while it is needed, within bounds that a [Memory] keeps for the links that share it.
//
// # Locks
//
// Link.mu guards the link's send queues, gauge and watch, and Memory.mu the shares of receive memory. Neither is held
// across I/O that can wait or a call to a [Handler], and they are never held together. The receiving side of a link
// belongs to the goroutine in Receive.
package link
