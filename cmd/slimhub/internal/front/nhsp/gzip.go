// Any number of gzip streams from one compressor, which costs 700 KB.
//
// Base64 of ciphertext has no repeats to find, only two spare bits in each byte, so Huffman
// coding alone takes out all that can be. It keeps no history and a flush ends on a byte,
// so pieces that were compressed apart join into one stream (RFC 1951, RFC 1952).

package nhsp

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"hash/crc32"
	"sync"
)

const gzipHeader = "\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\xff" // It says: deflate, with no name, time or system.

type compressor struct {
	sync.Mutex
	writer *flate.Writer // writer is made when it is first needed.
}

// deflate cannot fail: the level is valid, and a bytes.Buffer takes any write.
func (c *compressor) deflate(into *bytes.Buffer, piece []byte, last bool) {
	c.Lock()
	defer c.Unlock()
	if c.writer == nil {
		c.writer, _ = flate.NewWriter(nil, flate.HuffmanOnly)
	}
	c.writer.Reset(into)
	_, _ = c.writer.Write(piece)
	if last {
		_ = c.writer.Close()
	} else {
		_ = c.writer.Flush()
	}
}

type gzipStream struct {
	packed    bytes.Buffer
	begun     bool
	crc, size uint32
}

func (g *gzipStream) reset() { g.begun, g.crc, g.size = false, 0, 0 }

// next returns the stream's bytes for one more piece. They are valid until the next call.
func (g *gzipStream) next(c *compressor, piece []byte, last bool) []byte {
	g.packed.Reset()
	if !g.begun {
		g.begun = true
		g.packed.WriteString(gzipHeader)
	}
	c.deflate(&g.packed, piece, last)
	g.crc, g.size = crc32.Update(g.crc, crc32.IEEETable, piece), g.size+uint32(len(piece))
	if !last {
		return g.packed.Bytes()
	}
	return binary.LittleEndian.AppendUint32(binary.LittleEndian.AppendUint32(g.packed.Bytes(), g.crc), g.size)
}
