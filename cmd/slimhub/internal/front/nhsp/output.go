// Writes records and events as JSON through one fixed buffer. Nothing in them needs escaping.

package nhsp

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"sync"

	"slimhub/hub"
	"slimhub/internal/wire"
)

var (
	largeBuffers = sync.Pool{New: func() any { return &buffers{plain: make([]byte, 0, progressBytes)} }}
	smallBuffers = sync.Pool{New: func() any { return &buffers{plain: make([]byte, 0, 4<<10)} }}
)

type buffers struct {
	plain []byte // plain is sent whenever it is full, so it never grows.
	gzip  gzipStream
}

// An output keeps its first error, and writes nothing after it.
type output struct {
	*buffers
	server   *Server
	w        http.ResponseWriter
	pool     *sync.Pool
	compress bool
	begun    bool // begun says that the status line has been sent.
	err      error
}

func (s *Server) newOutput(w http.ResponseWriter, pool *sync.Pool, compress bool) *output {
	out := &output{buffers: pool.Get().(*buffers), server: s, w: w, pool: pool, compress: compress}
	out.plain = out.plain[:0]
	out.gzip.reset()
	return out
}

func (o *output) release() { o.pool.Put(o.buffers) }

func (o *output) event(c hub.Chunk) {
	o.number(`{"seq":`, int64(c.Seq))
	o.id(`,"type":"create","recordId":"`, c.ID)
	o.text(`","snapshot":`)
	o.record(c)
	o.number(`,"ts":`, arrivalMs(c))
	o.text("}")
}

func (o *output) record(c hub.Chunk) {
	o.id(`{"id":"`, c.ID)
	o.text(`","data":"`)
	for rest := c.Payload; len(rest) > 0 && o.err == nil; {
		o.makeRoom(4)
		n := min(len(rest), (cap(o.plain)-len(o.plain))/4*3) // a multiple of 3, so no padding before the end
		o.plain, rest = base64.StdEncoding.AppendEncode(o.plain, rest[:n]), rest[n:]
	}
	o.number(`","updatedAt":`, arrivalMs(c))
	o.text("}")
}

func (o *output) text(text string) {
	o.makeRoom(len(text) + 2*wire.IDBytes) // and for the id or number that may follow
	o.plain = append(o.plain, text...)
}

func (o *output) number(before string, n int64) {
	o.text(before)
	o.plain = strconv.AppendInt(o.plain, n, 10)
}

func (o *output) id(before string, id hub.ID) {
	o.text(before)
	o.plain = wire.AppendID(o.plain, id)
}

func (o *output) makeRoom(bytes int) {
	if cap(o.plain)-len(o.plain) < bytes {
		o.flush(false)
	}
}

// finish ends the answer. After a failed write, net/http closes the connection.
func (o *output) finish() {
	o.text("\n")
	o.flush(true)
}

func (o *output) flush(last bool) {
	data := o.plain
	o.plain = o.plain[:0]
	if o.err != nil {
		return
	}
	if o.compress {
		if !o.begun {
			o.w.Header().Set("Content-Encoding", "gzip")
		}
		data = o.gzip.next(&o.server.compressor, data, last)
	}
	o.begun = true
	o.server.allowWrite(o.w)
	_, o.err = o.w.Write(data)
}
