// The messages of an open link: wire frames, fragments, keep-alives and Close.

package codec

const (
	idOAM       = 0x00
	idInit      = 0x01
	idOpen      = 0x02
	idClose     = 0x03
	idKeepAlive = 0x04
	idFrame     = 0x05
	idFragment  = 0x06

	flagReliable = flagLow
	flagMore     = flagMid
	flagSession  = flagLow

	extPriority  = 0x1 | shapeInt | mandatory
	extFirst     = 0x2
	extAbandoned = 0x3
	// extReading is not Zenoh's, which skips any extension of a keep-alive that is not mandatory.
	extReading = 0xe

	// LengthBytes is the size of the little-endian length before each wire batch.
	LengthBytes = 2
	// HeaderBytesMax bounds the header of a wire frame or fragment that is written here.
	HeaderBytesMax = 8
)

// Priority is 0 to 7, and the lowest goes first. Data is the default, and the only one on a link without priorities.
type Priority uint8

const (
	Control         Priority = 0
	InteractiveHigh Priority = 2
	Data            Priority = 5
	DataLow         Priority = 6
	Priorities               = 8
)

// A Channel has sequence numbers of its own, and at most one message in fragments at a time.
type Channel struct {
	Priority Priority
	Reliable bool
}

// TransportKind tells the messages of an open link apart.
type TransportKind uint8

const (
	// KeepAlive also stands for the messages that need nothing done.
	KeepAlive TransportKind = iota
	// Frame is followed by network messages.
	Frame
	// Fragment is followed by a part of one network message, up to the end of the wire batch.
	Fragment
)

// A Header begins a transport message.
type Header struct {
	Kind TransportKind
	Channel
	Seq uint32
	// First, More and Abandoned say that a fragment begins a message, is not its last, or gives it up.
	First, More, Abandoned bool
	// Reading, in a keep-alive, says that its sender is taking in what it is sent.
	Reading bool
}

// Append encodes the header.
func (h Header) Append(b []byte) []byte {
	if h.Reading {
		return append(b, idKeepAlive|flagExt, extReading)
	} else if h.Kind == KeepAlive {
		return append(b, idKeepAlive)
	}
	id := byte(idFrame)
	if h.Kind == Fragment {
		id = idFragment | flagIf(h.More, flagMore)
	}
	extensions := chain{len(b)}
	b = appendUint(append(b, id|flagIf(h.Reliable, flagReliable)), uint64(h.Seq))
	if h.Priority != Data {
		b = extensions.addUint(b, extPriority, uint64(h.Priority))
	}
	if h.First {
		b = extensions.add(b, extFirst)
	}
	if h.Abandoned {
		b = extensions.add(b, extAbandoned)
	}
	return b
}

// ParseHeader decodes the start of a transport message. A Close is returned as the error.
func ParseHeader(batch []byte) (h Header, rest []byte, err error) {
	c := cursor{input: batch}
	switch first := c.byte(); first & idMask {
	case idFrame:
		h = c.header(Frame, first)
	case idFragment:
		h = c.header(Fragment, first)
	case idKeepAlive:
		for e := range c.extensions(first) {
			h.Reading = h.Reading || e.kind == extReading
			c.skip(e)
		}
	case idOAM:
		c.skipOAM(first)
	case idClose:
		c.err = CloseReason(c.byte())
	default:
		c.fail("a transport message begins with %#02x", first)
	}
	return h, batch[c.at:], c.err
}

func (c *cursor) header(kind TransportKind, first byte) Header {
	h := Header{Kind: kind, Channel: Channel{Data, first&flagReliable != 0}, Seq: c.uint32(), More: kind == Fragment && first&flagMore != 0}
	for e := range c.extensions(first) {
		switch {
		case e.kind == extPriority:
			h.Priority = Priority(e.value % Priorities)
		case e.kind == extFirst && kind == Fragment:
			h.First = true
		case e.kind == extAbandoned && kind == Fragment:
			h.Abandoned = true
		default:
			c.skip(e)
		}
	}
	return h
}

// skipOAM passes over what routers and gossiping peers tell each other.
func (c *cursor) skipOAM(first byte) {
	c.uint16()
	for e := range c.extensions(first) {
		if e.kind != extPriority {
			c.skip(e)
		}
	}
	c.shaped(first)
}

// StartsFragment reports whether a wire batch that begins with this byte is one fragment.
func StartsFragment(first byte) bool { return first&idMask == idFragment }

// StartsMessage reports whether a wire frame goes on with this byte. If not, a transport message follows.
func StartsMessage(first byte) bool { return first&idMask >= idInterest }

// CloseReason is the one word that a node can say as it closes a link.
type CloseReason uint8

const (
	Leaving CloseReason = iota
	Unsupported
	Invalid
	TooManySessions
	TooManyLinks
	expired
	unresponsive
	DialledItself
)

// Zenoh has no such reasons, and takes them for any other that it does not know.
const (
	Revoked CloseReason = 0x80 + iota
	Unlisted
)

func (r CloseReason) Error() string {
	switch r {
	case Unsupported:
		return "the other side does not support this kind of link"
	case Invalid:
		return "the other side found a message or the credentials invalid"
	case TooManySessions:
		return "the other side is at its limit of connections"
	case TooManyLinks:
		return "the other side already has a link to this node"
	case expired, unresponsive:
		return "the other side gave up waiting for this one"
	case DialledItself:
		return "the other side is this very node"
	case Revoked:
		return "this side's certificate is revoked"
	case Unlisted:
		return "this side's certificate is not on the other side's list of members"
	}
	return "the other side closed the link"
}

// Append encodes a Close with this reason.
func (r CloseReason) Append(b []byte) []byte { return append(b, idClose|flagSession, byte(r)) }
