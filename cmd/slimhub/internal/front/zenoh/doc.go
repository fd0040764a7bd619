// Package zenoh serves a hub over Zenoh: every key of docs/reference/protocol.md.
// It translates and holds no rule about chunks; those are the hub's. Of slimhub it imports hub, report, wire, zen
// and the helpers wakeup and logged.
//
// A send to a peer that does not read can block, so the work is split by what may wait:
//
//	Zenoh callbacks   hand chunks and confirmations to the hub, and queue everything else
//	ACKs, receipts    one goroutine for local senders and one for the rest; urgent puts that are dropped for a congested link
//	frames            the same, on a goroutine of their own
//	pushes            one goroutine; bulk puts that wait for a congested link
//	takes, waits      one goroutine fills the answers, and never sends
//	replies to gets   a bounded pool for each kind, so that stuck pulls hold up no ACK and no status
//
// The ACK queues, the take queue, the waits, the presence and the network cache each have a lock. None is
// held during a put or a reply, and no two are held together.
package zenoh
