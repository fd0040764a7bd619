// Package session is the single file's engine: a Zenoh node in Go. It listens and dials, keeps
// track of who declared what, and routes puts and gets between itself and its neighbours. It imports
// only packages under internal/zen.
//
// # Routing
//
// A neighbour is the node at the other end of a link. The two roles decide how they treat each other:
//
//	this node  neighbour
//	client     peer, router  It is a gateway: it is sent every message and every declaration, and
//	peer       router        is asked for the declarations that are of interest here.
//	peer       peer          Each tells the other all its declarations, unasked.
//	any        client        It asks for the declarations that it wants,
//	router     peer          and gets the messages that match its own.
//
// A message from one neighbour goes on to another only if one of the two is a client, as in Zenoh
// without gossip. So no message can go round in a circle. Two routers would need Zenoh's link-state
// routing, so a router is refused when it dials a router, and a router dials others as a peer.
//
// # Locks
//
// Session.mu guards the tables of declarations and interests, and those parts of each neighbour.
// Nothing waits under it: declarations are queued by force, and a put first copies its list of
// destinations. The order is:
//
//	callback.running → get.mu or watcher.mu → Session.mu → neighbour.askedMu or a link's own lock
//
// Callbacks run on the goroutine that reads the link, with neither of the last two kinds held.
package session
