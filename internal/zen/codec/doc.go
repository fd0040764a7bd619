// Package codec reads and writes the bytes of Zenoh's wire protocol, version 9, which is the same
// from Zenoh 1.0 to 1.10. It has no state and imports nothing of slimhub. What it decodes points
// into the input, and what it encodes is appended to the caller's slice.
//
//	stream       | length, 2 bytes | wire batch | length | wire batch | ...
//	wire batch   transport messages: Init, Open, Close, KeepAlive, Frame, Fragment
//	Frame        network messages: Push, Request, Response, ResponseFinal, Declare, Interest
//	Fragment     a part of one network message that is too large for a wire batch
//
// Zenoh says "batch" and "frame". Here they are a wire batch and a wire frame, since slimhub's protocol has its own of both.
//
// Each message starts with one byte: its id in the low five bits, two flags, and a top bit that
// says that extensions follow its fixed fields. An extension starts with one byte too:
//
//	| another follows | shape, 2 bits | mandatory | id, 4 bits |
//
// An unknown extension is skipped unless it is mandatory, since new versions of Zenoh add them.
package codec
