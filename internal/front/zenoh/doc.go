// Package zenoh serves a hub over Zenoh: every key of docs/protocol.md.
// It translates and holds no rule about chunks; those are the hub's.
//
// A send to a peer that does not read can block, so the work is split by what may wait:
//
//	Zenoh callbacks  hand chunks and confirmations to the hub, and queue everything else
//	acks, frames     a goroutine each; urgent puts that are dropped for a congested link
//	delivery         one goroutine; bulk puts that wait for a congested link
//	replies to gets  three bounded pools, so that stuck pulls hold up no ACK and no status
package zenoh
