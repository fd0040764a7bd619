// The two writes: POST stores a chunk, and DELETE confirms one. Each is answered after its sync.

package nhsp

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"slimhub/hub"
	"slimhub/internal/wire"
)

const recordPrefix = "/record/"

var stopping = unavailable(string(hub.Busy), "the hub is stopping")

// A mailbox has room for its one receipt, so the committer never waits for a client.
type mailbox chan hub.Receipt

func (m mailbox) Answer(r hub.Receipt) { m <- r }

func (s *Server) post(w http.ResponseWriter, r *http.Request) *failure {
	return s.withBody(w, r, func(body []byte) *failure {
		id, payload, f := parseRecord(body)
		if f != nil {
			return s.malformed(f)
		}
		answer := make(mailbox, 1)
		s.hub.Put(id, payload, answer)
		select {
		case receipt := <-answer:
			return s.answerPost(w, receipt, payload)
		case <-s.closing.Done():
			return stopping
		}
	})
}

func (s *Server) answerPost(w http.ResponseWriter, receipt hub.Receipt, payload []byte) *failure {
	if receipt.Refusal != "" {
		return s.refused(receipt.Refusal)
	}
	stored := hub.Chunk{ID: receipt.ID, ArrivalNs: receipt.ArrivalNs, Payload: payload}
	if receipt.Duplicate && receipt.ArrivalNs != 0 {
		// The first payload won, so that is the stored record. Holding it makes this request a reader.
		if f := s.reserve(s.readers, 1); f != nil {
			return f
		}
		defer s.readers.Release(1)
		first, pending, err := s.hub.Get(receipt.ID)
		if err != nil {
			return s.refused(hub.IO)
		}
		stored.ArrivalNs = 0
		if pending {
			stored = first
		}
	}
	out := s.newOutput(w, &smallBuffers, false)
	defer out.release()
	out.record(stored)
	out.finish()
	return nil
}

func (s *Server) delete(w http.ResponseWriter, r *http.Request) *failure {
	id, err := wire.ParseID([]byte(strings.TrimPrefix(r.URL.Path, recordPrefix)))
	if err != nil {
		return s.malformed(badID)
	}
	durable := make(chan error, 1)
	s.hub.Confirm([]hub.ID{id}, func(_ hub.Confirmation, err error) { durable <- err })
	select {
	case err = <-durable:
	case <-s.closing.Done():
		return stopping
	}
	if err != nil && s.hub.Status().Stopped {
		return s.refused(hub.IO)
	} else if err != nil {
		return s.refused(hub.Busy)
	}
	s.allowWrite(w)
	_, _ = io.WriteString(w, `{"success":true}`+"\n") // fails only if the client has gone
	return nil
}

func (s *Server) malformed(f *failure) *failure {
	s.hub.Malformed(errors.New("NHSP: " + f.Message))
	return f
}

// refused puts the reason of a NACK in HTTP's terms.
func (s *Server) refused(reason hub.Refusal) *failure {
	cause := string(reason)
	switch reason {
	case hub.TooLarge:
		return &failure{http.StatusRequestEntityTooLarge, cause,
			fmt.Sprintf("a chunk may have %d bytes (--max-chunk), in a body of %d", s.hub.Status().MaxChunkBytes, s.bodyBytesMax)}
	case hub.Empty:
		return badRequest(cause, "a chunk must have at least one byte")
	case hub.Full:
		return unavailable(cause, "the hub takes no new chunks: it is full, or draining")
	case hub.Busy:
		return unavailable(cause, "the hub is busy")
	}
	return unavailable(cause, "the hub has stopped, or could not read or write its disk")
}
