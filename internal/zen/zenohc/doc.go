// Package zenohc is the full edition's engine: zenoh-go on libzenohc. It is empty in a build
// without cgo, or with the tag goengine or purego. Only internal/zen imports it, and it imports api and config.
//
// zenoh-go owns the configuration, the session, gets and matching. It allocates and
// copies for every message, so what runs once for each chunk (puts, subscriptions and
// queryables) calls zenoh-c directly on the same session and borrows its bytes.
//
// Locks, in order: Session.mu, Session.inUse, linkWatcher.mu, and that of the latest list of sockets.
package zenohc
