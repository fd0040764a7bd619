// Package session is the single file's engine: a Zenoh node in Go. It listens and dials, keeps
// track of who declared what, and routes puts and gets between itself and its neighbours. It imports
// only packages under internal/zen.
//
// # Routing
//
// A neighbour is the node at the other end of a link. The two roles decide its [kind]:
//
//	this node  neighbour     kind
//	any        client        client
//	client     peer, router  gateway
//	peer       router        gateway
//	peer       peer          equal
//	router     peer          member
//
// A message from one neighbour goes on to another only if one of the two is a client, as in Zenoh
// without gossip. So no message can go round in a circle. Two routers would need Zenoh's link-state
// routing, so a router is refused when it dials a router, and a router dials others as a peer.
//
// An uplink is a link that was dialled, or leads to a gateway. What is for this session alone stays off it.
//
// # What one link can cost the others
//
// Time. What a link sends is worked on by its own goroutine, and its aggregates by one more. Either holds the
// session's lock for a [turn] of about half a millisecond, or for one comparison of two long keys, and then lets
// others in. Its chores, which are all but the puts and gets that get through, have a sixteenth of a processor: see [pace].
// Another link's put is compared with at most 64 of a client's wildcards, or 256 of a peer's, for each
// part of its key. Only a declaration, or a message whose own key has a wildcard, is compared with all that it has declared.
//
// Memory. Its declarations stay within its [allowance]. When all links together have too many, the one with the
// most is closed. A large message is judged by the access rules before memory is set aside for it. Beyond one
// message, a link holds at most two thirds of the memory for fast links.
//
// Queue. Each priority of each link can queue 64 KiB, whatever the others hold. Nothing waits for a link
// that does not read its ACKs, its declarations or the short answers to its gets.
//
// Gets. A link has at most 16,384 open, and at any one other link no more than its gate allows. Beyond that it is told "busy".
//
// A stranger is a link that the access rules allow nothing. Its interests are not kept, and strangers
// share a little memory of their own, so they take none from the rest.
//
// Three costs remain, and each needs a role that allows it:
//   - A put that may not be dropped, a long reply and a further reply wait for their target, as in Zenoh.
//     So a slow target holds up whoever sends to it, though one that is relayed only once some megabytes are queued.
//   - Several links that send large messages slowly can keep another's waiting: see package link's lanes.
//   - A link that declares without end can outrun an accepted link that asked to hear of those keys, which is then closed.
//
// # Locks
//
// Session.mu guards the tables of declarations and interests, and those parts of each neighbour.
// Nothing waits under it: declarations are queued by force, and a put first copies its list of
// destinations. A function that "may pause" lets go of it for a moment, so its caller must not rely on
// what it read before the call. The order is:
//
//	callback.running → get.mu or watcher.mu → Session.mu → neighbour.askedMu or a link's own lock
//
// Callbacks run on the goroutine that reads the link, with neither of the last two kinds held.
package session
