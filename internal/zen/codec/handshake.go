// The four messages that open a link: Init and Open, each asked and answered.

package codec

import (
	"encoding/binary"
	"fmt"
	"math"
	"time"
)

const (
	version = 9

	flagAnswer  = flagLow
	flagSizes   = flagMid
	flagSeconds = flagMid

	// extInitQoS offers priorities. extInitQoSLink does too, with a choice among several links.
	extInitQoS     = 0x1
	extInitQoSLink = 0x1 | shapeInt
	extAuth        = 0x3 | shapeData
	extPatch       = 0x7 | shapeInt

	// extAuth holds extensions of its own, one for each method.
	extPasswordUnit = 0x2
	extPasswordInt  = 0x2 | shapeInt
	extPasswordData = 0x2 | shapeData

	// leaseMax keeps a peer's figure from overflowing.
	leaseMax = 24 * time.Hour
)

// Role is what a node calls itself.
type Role uint8

const (
	Router Role = iota
	Peer
	Client
)

func (r Role) String() string { return [...]string{"router", "peer", "client"}[r] }

// Width is the size of sequence numbers or request ids: 0 to 3 stand for 8 to 64 bits.
type Width uint8

// DefaultWidth is 32 bits.
const DefaultWidth Width = 2

// Mask is the largest number of this width. Zenoh keeps one bit of each byte for the
// encoding, so numbers of "32 bits" wrap at 2^28.
func (w Width) Mask() uint32 { return 1<<(7<<min(w, DefaultWidth)) - 1 }

// Init settles what a link can do. The answer may only narrow what was asked.
type Init struct {
	Answer bool
	Role   Role
	// ID is the node's number, in 1 to 16 little-endian bytes.
	ID                []byte
	SeqWidth, IDWidth Width
	// WireBatchBytes is the size of the largest wire batch, with its length.
	WireBatchBytes uint16
	// Cookie is in the answer, and must be sent back in Open.
	Cookie     []byte
	Priorities bool
	// Markers says that the first fragment of a message is marked, and so is an abandoned one.
	Markers bool
	// Password says that the asker has one, or that the answer wants one proved with Nonce.
	Password bool
	Nonce    uint64
}

// Append encodes the message.
func (m Init) Append(b []byte) []byte {
	extensions := chain{len(b)}
	b = append(b, idInit|flagSizes|flagIf(m.Answer, flagAnswer), version, byte(len(m.ID)-1)<<4|byte(m.Role))
	b = append(append(b, m.ID...), byte(m.IDWidth<<2|m.SeqWidth))
	b = binary.LittleEndian.AppendUint16(b, m.WireBatchBytes)
	if m.Answer {
		b = appendCounted(b, m.Cookie)
	}
	if m.Priorities {
		b = extensions.add(b, extInitQoS)
	}
	if m.Password && m.Answer {
		b = extensions.addData(b, extAuth, appendUint([]byte{extPasswordInt}, m.Nonce))
	} else if m.Password {
		b = extensions.addData(b, extAuth, []byte{extPasswordUnit})
	}
	if m.Markers {
		b = extensions.addUint(b, extPatch, 1)
	}
	return b
}

// ParseInit decodes a wire batch that must be an Init. A Close in its place is returned as the error.
func ParseInit(batch []byte, answer bool) (Init, error) {
	c := cursor{input: batch}
	first := c.expect(idInit, answer)
	got := c.byte()
	if got != version {
		c.fail("it speaks version %d of Zenoh's protocol, not %d", got, version)
	}
	sizeAndRole := c.byte()
	m := Init{Answer: answer, Role: Role(sizeAndRole & 3), SeqWidth: DefaultWidth, IDWidth: DefaultWidth, WireBatchBytes: math.MaxUint16}
	if m.Role > Client {
		c.fail("its role is neither router, peer nor client")
	}
	m.ID = c.take(int(sizeAndRole>>4) + 1)
	if first&flagSizes != 0 {
		widths := Width(c.byte())
		m.SeqWidth, m.IDWidth = widths&3, widths>>2&3
		m.WireBatchBytes = uint16(c.byte()) | uint16(c.byte())<<8
	}
	if answer {
		m.Cookie = c.counted()
	}
	for e := range c.extensions(first) {
		switch e.kind {
		case extInitQoS:
			m.Priorities = true
		case extInitQoSLink:
			m.Priorities = e.value != 0
		case extPatch:
			m.Markers = e.value >= 1
		case extAuth:
			method, ok := c.passwordMethod(e.data)
			m.Password, m.Nonce = ok, method.value
		default:
			c.skip(e)
		}
	}
	return m, c.err
}

// Open starts the traffic on a link.
type Open struct {
	Answer bool
	// Lease is how long its sender may stay silent.
	Lease    time.Duration
	FirstSeq uint32
	// Cookie is the asker's copy of the one in Init.
	Cookie []byte
	// Password says that the asker sends User and Proof, or that the answer accepts them.
	Password    bool
	User, Proof []byte
}

// Append encodes the message.
func (m Open) Append(b []byte) []byte {
	extensions := chain{len(b)}
	b = appendUint(append(b, idOpen|flagIf(m.Answer, flagAnswer)), uint64(m.Lease.Milliseconds()))
	b = appendUint(b, uint64(m.FirstSeq))
	if !m.Answer {
		b = appendCounted(b, m.Cookie)
	}
	if m.Password && m.Answer {
		b = extensions.addData(b, extAuth, []byte{extPasswordUnit})
	} else if m.Password {
		credentials := appendCounted(appendCounted(nil, m.User), m.Proof)
		b = extensions.addData(b, extAuth, appendCounted([]byte{extPasswordData}, credentials))
	}
	return b
}

// ParseOpen decodes a wire batch that must be an Open. A Close in its place is returned as the error.
func ParseOpen(batch []byte, answer bool) (Open, error) {
	c := cursor{input: batch}
	first := c.expect(idOpen, answer)
	unit := time.Millisecond
	if first&flagSeconds != 0 {
		unit = time.Second
	}
	m := Open{Answer: answer, Lease: time.Duration(min(c.uint64(), uint64(leaseMax/unit))) * unit, FirstSeq: c.uint32()}
	if !answer {
		m.Cookie = c.counted()
	}
	for e := range c.extensions(first) {
		if e.kind != extAuth {
			c.skip(e)
			continue
		}
		method, ok := c.passwordMethod(e.data)
		credentials := cursor{input: method.data}
		m.Password, m.User, m.Proof = ok, credentials.counted(), credentials.counted()
	}
	return m, c.err
}

// expect reads a message's first byte, which must be of this step of the handshake.
func (c *cursor) expect(id byte, answer bool) byte {
	first := c.byte()
	switch {
	case c.err != nil:
	case first&idMask == idClose:
		c.err = CloseReason(c.byte())
	case first&idMask != id || (first&flagAnswer != 0) != answer:
		c.fail("it does not speak Zenoh, or is out of step: a message begins with %#02x", first)
	}
	return first
}

// passwordMethod finds the password's part among the methods of authentication.
func (c *cursor) passwordMethod(methods []byte) (found extension, ok bool) {
	inner := cursor{input: methods}
	for e := range inner.extensions(flagIf(len(methods) > 0, flagExt)) {
		if e.kind&^shapeMask == extPasswordUnit {
			found, ok = e, true
		}
	}
	if inner.err != nil && c.err == nil {
		c.err = fmt.Errorf("authentication: %w", inner.err)
	}
	return found, ok
}
