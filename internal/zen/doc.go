// Package zen is slimhub's one door to Zenoh: its default settings, the session,
// puts, subscriptions, queries and matching.
//
// zenoh-go owns the configuration, the session, gets and matching. It allocates and
// copies for every message, so what runs once for each chunk (puts, subscriptions and
// queryables) calls zenoh-c directly on the same session and borrows its bytes.
//
// Callbacks run on Zenoh's receive threads, several at once. One that blocks stalls
// its link and perhaps others. A session never hears its own puts and gets.
package zen
