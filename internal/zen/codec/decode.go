// Reading network messages. A body is checked as strictly as Zenoh checks it, also in the parts that
// mean nothing here: a bad one that was relayed would cost its receiver the link.

package codec

import (
	"slices"
	"unicode/utf8"
)

// Parse decodes the network message at the start of input, and returns its length. With ErrShort
// it returns the least length that the message can have, and m holds the fields before the cut.
func (m *Message) Parse(input []byte) (length int, err error) {
	*m = Message{QoS: defaultQoS}
	c := cursor{input: input}
	switch first := c.byte(); first & idMask {
	case idPush:
		m.Kind = Push
		c.keyAndBody(m, first)
	case idRequest:
		m.Kind, m.ID = Request, c.uint32()
		c.keyAndBody(m, first)
	case idResponse:
		m.Kind, m.ID = Response, c.uint32()
		c.keyAndBody(m, first)
	case idResponseFinal:
		m.Kind, m.ID = ResponseFinal, c.uint32()
		c.routing(m, first)
	case idDeclare:
		c.declaration(m, first)
	case idInterest:
		c.interest(m, first)
	case idNetworkOAM:
		c.skipOAM(first)
	default:
		c.fail("a network message begins with %#02x", first)
	}
	return max(c.at, c.need), c.err
}

func (c *cursor) key(m *Message, hasSuffix, sendersScope bool) {
	m.Scope, m.SendersScope = c.uint16(), sendersScope
	if hasSuffix {
		m.Key = c.take(int(c.uint16()))
	}
}

// routing reads the extensions that say how a message travels.
func (c *cursor) routing(m *Message, first byte) {
	for e := range c.extensions(first) {
		switch {
		case e.kind == extQoS:
			m.QoS = QoS(e.value)
		case e.kind == extNode: // matters only within a mesh of routers
		case e.kind == extTarget && m.Kind == Request && e.value <= uint64(AllComplete):
			m.Target = Target(e.value)
		case e.kind == extTimeout && m.Kind == Request:
			m.TimeoutMs = e.value
		default:
			c.skip(e)
		}
	}
}

func (c *cursor) keyAndBody(m *Message, first byte) {
	c.key(m, first&flagSuffix != 0, first&flagSendersScope != 0)
	c.routing(m, first)
	start := c.at
	body := c.byte()
	switch id := body & idMask; {
	case m.Kind == Push:
		c.sample(m, body)
	case m.Kind == Request && id == idQuery:
		c.query(m, body)
	case m.Kind == Response && id == idReply:
		c.skipConsolidation(body)
		c.skipExtensions(body)
		c.sample(m, c.byte())
	case m.Kind == Response && id == idError:
		m.Error = true
		c.skipEncoding(body&flagEncoding != 0)
		for e := range c.extensions(body) {
			c.skipInBody(m, e)
		}
		c.payload(m)
	default:
		c.fail("a request or response has the body %#02x", body)
	}
	m.Body = c.input[start:c.at]
}

func (c *cursor) sample(m *Message, first byte) {
	attachment := byte(extPutAttachment)
	switch first & idMask {
	case idPut:
	case idDelete:
		m.Delete, attachment = true, extDeleteAttachment
	default:
		c.fail("a sample has the body %#02x", first)
	}
	if first&flagTimestamp != 0 {
		c.uint64()
		c.skipNodeID(int(c.uint(16)))
	}
	c.skipEncoding(!m.Delete && first&flagEncoding != 0)
	for e := range c.extensions(first) {
		if e.kind == attachment {
			m.Attachment = e.data
		} else {
			c.skipInBody(m, e)
		}
	}
	if !m.Delete {
		c.payload(m)
	}
}

// payload reads the last field of a put or an error.
func (c *cursor) payload(m *Message) {
	if m.SharedMemory {
		c.skipSlices()
	} else {
		m.Payload = c.counted()
	}
}

// skipSlices passes over a payload in the form that it has under the flag for shared memory.
func (c *cursor) skipSlices() {
	for count := c.uint32(); count > 0 && c.err == nil; count-- {
		c.uint(1) // whether this slice is shared
		c.counted()
	}
}

func (c *cursor) query(m *Message, first byte) {
	c.skipConsolidation(first)
	if first&flagParameters != 0 {
		m.Parameters = c.counted()
	}
	if !utf8.Valid(m.Parameters) {
		c.fail("a get's parameters are not UTF-8")
	}
	for e := range c.extensions(first) {
		switch e.kind {
		case extQueryPayload:
			if m.SharedMemory { // Zenoh then writes a length that is too short, and ignores it
				c.at -= len(e.data)
				c.skipEncoding(true)
				c.skipSlices()
				continue
			}
			value := cursor{input: e.data}
			value.skipEncoding(true)
			if value.err != nil {
				c.fail("a get's payload has no sound encoding")
			}
			m.Payload = e.data[value.at:]
		case extQueryAttachment:
			m.Attachment = e.data
		case extQuerySharedMemory:
			m.SharedMemory = true
		default:
			c.skipInBody(m, e)
		}
	}
}

func (c *cursor) skipInBody(m *Message, e extension) {
	if e.kind == extSharedMemory {
		m.SharedMemory = true
		return
	}
	c.skip(e)
	if e.kind != extSource {
		return
	}
	source := cursor{input: e.data}
	source.skipNodeID(int(source.byte()>>4) + 1)
	source.uint32() // the publisher
	source.uint32() // its count of samples
	if source.err != nil || source.at != len(e.data) {
		c.fail("a message's source is malformed")
	}
}

func (c *cursor) skipNodeID(length int) {
	id := c.take(length)
	if !slices.ContainsFunc(id, func(b byte) bool { return b != 0 }) {
		c.fail("a node's id is zero")
	}
}

func (c *cursor) skipConsolidation(first byte) {
	if first&flagConsolidation != 0 {
		c.uint64()
	}
}

// skipEncoding passes over a number, whose lowest bit says that a schema follows.
func (c *cursor) skipEncoding(present bool) {
	if present && c.uint32()&1 != 0 {
		c.take(int(c.uint(255)))
	}
}

func (c *cursor) declaration(m *Message, first byte) {
	m.Answers = first&flagInterest != 0
	if m.Answers {
		m.InterestID = c.uint32()
	}
	c.routing(m, first)
	inner := c.byte()
	switch id := inner & idMask; {
	case id == idDeclareFinal:
		m.Kind = DeclareFinal
	case id >= 2*byte(Subjects):
		c.fail("a declaration begins with %#02x", inner)
	case id%2 == 1:
		m.Kind, m.Subject, m.ID = Undeclare, Subject(id/2), c.uint32()
	default:
		m.Kind, m.Subject, m.ID = Declare, Subject(id/2), c.uint32()
		c.key(m, inner&flagSuffix != 0, inner&flagSendersScope != 0 || m.Subject == Scope)
	}
	for e := range c.extensions(inner) {
		if e.kind != extUndeclaredKey { // the id is enough, outside a mesh of routers
			c.skip(e)
		}
	}
}

func (c *cursor) interest(m *Message, first byte) {
	m.Kind, m.ID = Interest, c.uint32()
	m.Current, m.Future = first&flagLow != 0, first&flagMid != 0
	if m.Current || m.Future {
		options := c.byte()
		m.Wants, m.Aggregate = options&(1<<Subjects-1), options&optionAggregate != 0
		if options&optionKey != 0 {
			c.key(m, options&optionSuffix != 0, options&optionSendersScope != 0)
		}
	}
	c.routing(m, first)
}
