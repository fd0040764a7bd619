// Package conformance holds the tests that both Zenoh engines must pass, written against api.Session.
// With cgo they run over every pairing of the two, so real Zenoh judges the Go engine.
// Without it they run on the Go engine alone. Nothing imports this package.
package conformance
