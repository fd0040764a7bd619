// Reads a POST's body within the memory budget, and parses it where it lies.

package nhsp

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"

	"slimhub/hub"
	"slimhub/internal/wire"
)

const (
	// smallBodyBytes is the size up to which a body takes no share of the budget, and so never waits
	// behind a large one. The number of connections bounds what such bodies hold together.
	smallBodyBytes = 12 << 10
	// discardBytesMax is how much of a refused body is read before its connection is closed anyway.
	discardBytesMax = 1 << 30
)

// bodyBytesFor leaves an eighth for line breaks and for encoders that escape '/' or '+'.
func bodyBytesFor(chunkBytes int64) int64 {
	return (chunkBytes+2)/3*4*9/8 + 1<<10
}

// withBody calls use with the whole body, which is gone once that returns.
func (s *Server) withBody(w http.ResponseWriter, r *http.Request, use func([]byte) *failure) *failure {
	size := r.ContentLength
	switch {
	case size > s.bodyBytesMax:
		return s.refused(hub.TooLarge)
	case size < 0:
		size = s.bodyBytesMax
	}
	var buffer []byte // with a byte to spare, which shows a body that runs over
	if size <= smallBodyBytes {
		buffer = make([]byte, size+1)
	} else {
		if f := s.reserve(s.bodies, size); f != nil {
			return f
		}
		defer s.bodies.Release(size)
		// On the heap, finished bodies would add up to several times the budget before a collection.
		var err error
		buffer, err = unix.Mmap(-1, 0, int(size)+1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return unavailable(string(hub.Busy), "the hub is out of memory")
		}
		defer func() { _ = unix.Munmap(buffer) }()
	}

	s.allowWrite(w) // for "100 Continue"
	for filled, due := 0, 0; filled < len(buffer); {
		if filled >= due {
			due = filled + progressBytes
			_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(s.timeouts.stall)) // else Read fails too
		}
		n, err := r.Body.Read(buffer[filled:])
		filled += n
		switch {
		case errors.Is(err, io.EOF):
			return use(buffer[:filled])
		case errors.Is(err, os.ErrDeadlineExceeded):
			return &failure{http.StatusRequestTimeout, "timeout", "the body stopped coming"}
		case err != nil:
			return badRequest("bad-json", "the body was cut off")
		}
	}
	return s.refused(hub.TooLarge)
}

// discardBody sends the answer, and then reads what is left of a refused body. Many clients look for
// the answer only after sending all of it, and closing on unread bytes would reset their connection.
// A known client may go on for as long as it makes progress, and a stranger for one timeouts.stall.
func (s *Server) discardBody(w http.ResponseWriter, r *http.Request, known bool) {
	connection := http.NewResponseController(w)
	err := connection.Flush()
	for read := 0; err == nil && read < discardBytesMax; read += progressBytes {
		if known || read == 0 {
			_ = connection.SetReadDeadline(time.Now().Add(s.timeouts.stall)) // else the read fails too
		}
		_, err = io.CopyN(io.Discard, r.Body, progressBytes)
	}
}

// A span is a JSON value where json.Unmarshal found it in its input, not a copy.
type span []byte

func (s *span) UnmarshalJSON(value []byte) error {
	*s = value
	return nil
}

// parseRecord overwrites body, and returns part of it as the payload. No failure quotes the body.
func parseRecord(body []byte) (id hub.ID, payload []byte, f *failure) {
	var record struct{ ID, Data, Deleted span }
	err := json.Unmarshal(body, &record)
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return id, nil, badRequest("bad-json", fmt.Sprintf("the body is broken JSON, or nested too deep, at byte %d", syntax.Offset))
	} else if err != nil {
		return id, nil, badRequest("bad-json", `the body must be an object with "id" and "data"`)
	}
	digits, _ := unquoteASCII(record.ID)
	id, err = wire.ParseID(digits)
	if err != nil {
		return id, nil, badID
	}
	if deleted := string(record.Deleted); deleted != "" && deleted != "false" && deleted != "null" {
		return id, nil, badRequest("deleted", "a hub stores no deleted records: to remove a chunk, DELETE it")
	}
	text, ok := unquoteASCII(record.Data)
	n, err := base64.StdEncoding.Decode(text, text) // it writes behind where it reads
	if !ok || err != nil {
		return id, nil, badRequest("bad-base64", `"data" must be a string of standard base64, with padding`)
	}
	return id, text[:n], nil
}

var badID = badRequest("bad-id", "an id must be a string of 32 hex digits")

// unquoteASCII undoes in place the escapes that hex and base64 can hold. The value must be valid JSON.
func unquoteASCII(value span) (text []byte, ok bool) {
	if len(value) == 0 || value[0] != '"' {
		return nil, false
	}
	text = value[1 : len(value)-1]
	n := bytes.IndexByte(text, '\\')
	if n < 0 {
		return text, true
	}
	for i := n; i < len(text); i, n = i+1, n+1 {
		c := text[i]
		if c == '\\' {
			i++
			switch text[i] {
			case '/':
				c = '/'
			case 'n':
				c = '\n'
			case 'r':
				c = '\r'
			case 'u':
				code, err := strconv.ParseUint(string(text[i+1:i+5]), 16, 7)
				if err != nil {
					return nil, false
				}
				c, i = byte(code), i+4
			default:
				return nil, false
			}
		}
		text[n] = c
	}
	return text[:n], true
}
