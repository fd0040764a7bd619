// The fields that all messages are made of: integers, counted bytes and extensions.

package codec

import (
	"errors"
	"fmt"
	"iter"
	"math"
)

// ErrShort means that the input ends inside a message.
var ErrShort = errors.New("a message is cut short")

// The bits of a message's first byte.
const (
	idMask  = 0x1f
	flagLow = 0x20
	flagMid = 0x40
	flagExt = 0x80
)

// The bits of an extension's first byte. The constants named ext... hold all of them but flagExt.
const (
	mandatory = 0x10
	shapeInt  = 0x20
	shapeData = 0x40
	shapeMask = 0x60
)

// A cursor reads fields in order. After its first error it returns zeros.
type cursor struct {
	input []byte
	at    int
	err   error
	// need is, after ErrShort, the least length that the input should have had.
	need int
}

func (c *cursor) fail(format string, args ...any) {
	if c.err == nil {
		c.err = fmt.Errorf(format, args...)
	}
}

func (c *cursor) take(count int) []byte {
	if c.err != nil {
		return nil
	}
	if count > len(c.input)-c.at {
		c.err, c.need = ErrShort, c.at+count
		return nil
	}
	c.at += count
	return c.input[c.at-count : c.at : c.at]
}

func (c *cursor) byte() byte {
	if b := c.take(1); b != nil {
		return b[0]
	}
	return 0
}

// uint reads seven bits from each byte, lowest first. A ninth byte holds eight.
func (c *cursor) uint(limit uint64) uint64 {
	var value uint64
	for shift := 0; ; shift += 7 {
		b := c.byte()
		if b < 0x80 || shift == 56 {
			value |= uint64(b) << shift
			break
		}
		value |= uint64(b&0x7f) << shift
	}
	if value > limit {
		c.fail("the number %d is over %d", value, limit)
		return 0
	}
	return value
}

func (c *cursor) uint16() uint16  { return uint16(c.uint(math.MaxUint16)) }
func (c *cursor) uint32() uint32  { return uint32(c.uint(math.MaxUint32)) }
func (c *cursor) uint64() uint64  { return c.uint(math.MaxUint64) }
func (c *cursor) counted() []byte { return c.take(int(c.uint32())) }

type extension struct {
	kind  byte
	value uint64
	data  []byte
}

// shaped reads the value of an extension, or of an OAM message, whose first byte is given.
func (c *cursor) shaped(first byte) (e extension) {
	e.kind = first &^ flagExt
	switch first & shapeMask {
	case shapeInt:
		e.value = c.uint64()
	case shapeData:
		e.data = c.counted()
	case shapeMask:
		c.fail("an extension has the reserved shape")
	}
	return e
}

// extensions yields those that follow a message's fixed fields, if its first byte says that any do.
func (c *cursor) extensions(first byte) iter.Seq[extension] {
	return func(yield func(extension) bool) {
		for more := first&flagExt != 0; more; {
			header := c.byte()
			e := c.shaped(header)
			more = c.err == nil && yield(e) && header&flagExt != 0
		}
	}
}

func (c *cursor) skip(e extension) {
	if e.kind&mandatory != 0 {
		c.fail("the mandatory extension %#x is unknown", e.kind)
	}
}

func (c *cursor) skipExtensions(first byte) {
	for e := range c.extensions(first) {
		c.skip(e)
	}
}

func appendUint(b []byte, value uint64) []byte {
	for count := 0; value >= 0x80 && count < 8; count++ {
		b = append(b, byte(value)|0x80)
		value >>= 7
	}
	return append(b, byte(value))
}

func appendCounted[T string | []byte](b []byte, data T) []byte {
	return append(appendUint(b, uint64(len(data))), data...)
}

// A chain appends the extensions of one message. Each one sets the top bit of the byte that began
// the one before it, or the message.
type chain struct{ previous int }

func (c *chain) add(b []byte, kind byte) []byte {
	b[c.previous] |= flagExt
	c.previous = len(b)
	return append(b, kind)
}

func (c *chain) addUint(b []byte, kind byte, value uint64) []byte {
	return appendUint(c.add(b, kind), value)
}

func (c *chain) addData(b []byte, kind byte, data []byte) []byte {
	return appendCounted(c.add(b, kind), data)
}

func flagIf(set bool, flag byte) byte {
	if set {
		return flag
	}
	return 0
}
