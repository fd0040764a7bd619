// Package nhsp serves a hub's ring over HTTP and JSON, as an NHSP node. Every
// rule about chunks is the hub's: this package translates, and bounds what
// HTTP clients can cost.
//
// Its memory is bounded in total, whatever clients do:
//
//   - connections are counted, and each may hold one small body;
//   - larger bodies share one budget, outside the garbage-collected heap;
//   - a few readers stream at a time, each with one chunk and one buffer;
//   - all readers share one compressor, and none holds it while it writes.
//
// A request waits briefly for its share, then gets 503. A client that stops
// sending or reading loses its connection, and with it its share.
//
// It imports hub, wire, bearer and logged, and no other front end. Two semaphores hand out
// the shares, bodies before readers, and the compressor has the only lock.
package nhsp
